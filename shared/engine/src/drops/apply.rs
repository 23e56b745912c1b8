//! What one drop makes of the release before it.

use std::collections::BTreeMap;

use hotdrop_definition::Definition;
use hotdrop_plan::{Input, masked};
use hotdrop_protocol::{
    ErrorCode, Secret, Target,
    drop_key::DropKind,
    policy::Strategy,
    release::{Inputs, ObjectRef, PinOrigin, PinnedCode, Release, ReleaseFile, TemplateFile},
};

use super::{BuildOrder, Package, assets, pending::Drop};
use crate::{
    Error, Result,
    pass::Pass,
    releases::{Loaded, Sources, files},
};

/// A release in the making.
pub struct Draft {
    pub release: Loaded,
    /// What `append-only` left out.
    pub left: Vec<String>,
}

pub enum Applied {
    Draft(Box<Draft>),
    AwaitsBuild(Box<BuildOrder>),
    AwaitsCode(Box<Definition>),
    AwaitsDefinition,
}

impl From<Draft> for Applied {
    fn from(draft: Draft) -> Self {
        Self::Draft(Box::new(draft))
    }
}

impl Pass<'_> {
    pub(super) async fn apply_drop(
        &mut self,
        draft: Option<&Draft>,
        drop: &Drop,
    ) -> Result<Applied> {
        let live = self.live().await?;
        let base = draft.map(|draft| &draft.release).or(live.as_deref());
        let object = drop.object(&self.cx.installation.drop_bucket);
        let left = draft.map(|draft| draft.left.clone()).unwrap_or_default();
        let release = match &drop.kind {
            DropKind::Build => {
                return Ok(self.apply_own_build(self.require_base(base)?, &object).await?.into());
            }
            DropKind::Template if *self.cx.target == Target::Own => {
                let template = files::read_text(self.cx, &object).await?;
                return Ok(self
                    .apply_own_template(self.require_base(base)?, template)
                    .await?
                    .into());
            }
            DropKind::Template => {
                let template = files::read_text(self.cx, &object).await?;
                let given = ReleaseFile::default();
                return Ok(self
                    .define(base, Some(template), &given, Sources::default())
                    .await?
                    .into());
            }
            DropKind::Release => return Ok(self.apply_release_file(base, &object).await?.into()),
            DropKind::Code(path) => {
                self.apply_code(self.require_base(base)?, path, &object).await?
            }
            DropKind::Source(path) => {
                let base = self.require_base(base)?;
                match self.package_source(&object, path, base.slots.get(path)).await? {
                    Package::Ready(package) => self.apply_code(base, path, &package).await?,
                    Package::Unbuilt(order) => return Ok(Applied::AwaitsBuild(order)),
                }
            }
            DropKind::Definition => return Err(Error::Inconsistent("a stack has no definition")),
            DropKind::Artifact => self.apply_artifact(self.require_base(base)?, &object).await?,
        };
        Ok(Draft { release, left }.into())
    }

    fn require_base<'l>(&self, base: Option<&'l Loaded>) -> Result<&'l Loaded> {
        base.ok_or_else(|| {
            let target = self.cx.target;
            Error::refused(
                ErrorCode::NoStack,
                format!("{target} has no stack yet; drop {target}/template.yaml first"),
            )
        })
    }

    async fn apply_release_file(
        &mut self,
        base: Option<&Loaded>,
        object: &ObjectRef,
    ) -> Result<Draft> {
        let TemplateFile { name, text } = files::read_text(self.cx, object).await?;
        if text.expose().trim().is_empty() {
            return Err(Error::refused(
                ErrorCode::InvalidRelease,
                format!("{name} is empty; it needs `template`, `parameters` or `tags`"),
            ));
        }
        let file: ReleaseFile =
            hotdrop_template::from_bytes(text.expose().as_bytes()).map_err(|error| {
                Error::refused(ErrorCode::InvalidRelease, format!("{name}: {error}"))
            })?;
        let template = match &file.template {
            Some(key) => {
                Some(files::read_text(self.cx, &files::within_target(self.cx, key)?).await?)
            }
            None => None,
        };
        assets::publish(self.cx, &file, base).await?;
        let sources = Sources { keeps_artifacts: template.is_none(), ..Sources::default() };
        self.define(base, template, &file, sources).await
    }

    /// A new template, parameters or tags over `base`.
    pub async fn define(
        &mut self,
        base: Option<&Loaded>,
        template: Option<TemplateFile>,
        given: &ReleaseFile,
        sources: Sources<'_>,
    ) -> Result<Draft> {
        let mut release = match base {
            Some(base) => base.release.clone(),
            None => self.values_of_unread_stack().await?,
        };
        hide_masked_parameters(&mut release);
        let template = match template {
            Some(template) => template,
            None => self.require_base(base)?.release.template.clone(),
        };
        let mut parameters = given.parameters.clone();
        let mut left = Vec::new();
        if base.is_some() && self.cx.policy.strategy == Strategy::AppendOnly {
            let appended = hotdrop_plan::append_only(&release.template, &template)?;
            release.template = appended.template.unwrap_or(release.template);
            left = appended.left;
            let added = |name: &String| appended.added.contains(&format!("Parameters.{name}"));
            parameters.retain(|name, _| added(name));
        } else {
            release.template = template;
            release.tags = given.tags.clone().unwrap_or(release.tags);
            release.inputs = Inputs::default();
        }
        set_parameters(&mut release, parameters)?;
        let release = self.complete(release, Sources { base, ..sources }).await?;
        Ok(Draft { release, left })
    }

    /// A stack whose template could not be evaluated has no live release, but keeps its values.
    async fn values_of_unread_stack(&mut self) -> Result<Release> {
        let Some(stack) = self.usable_stack().await? else {
            return Ok(Release::default());
        };
        if self.cx.policy.strategy == Strategy::AppendOnly {
            let message = "the stack's template is of a shape that hotdrop cannot read, so nothing can be appended to it";
            return Err(Error::refused(ErrorCode::InvalidTemplate, message));
        }
        Ok(Release {
            hidden_parameters: stack.parameters.into_keys().collect(),
            tags: stack.tags,
            ..Release::default()
        })
    }

    async fn apply_code(
        &mut self,
        base: &Loaded,
        path: &str,
        object: &ObjectRef,
    ) -> Result<Loaded> {
        let artifact =
            files::read_package(self.cx, object, base.slots.get(path).as_slice()).await?;
        let pinned = base.release.pins.get(path).filter(|pin| pin.origin == PinOrigin::Drop);
        let same_bytes = pinned.is_some_and(
            |pin| matches!(&pin.code, PinnedCode::Object(old) if old.sha256 == artifact.sha256),
        );
        let mut release = base.release.clone();
        if same_bytes {
            self.renew_pin(&mut release, path, PinnedCode::Object(artifact)).await?;
        } else {
            self.pin(&mut release, base, path, PinnedCode::Object(artifact), PinOrigin::Drop)?;
        }
        self.complete_with_fresh_values(release, base).await
    }

    async fn apply_artifact(&mut self, base: &Loaded, object: &ObjectRef) -> Result<Loaded> {
        let named = ObjectRef { version: None, ..object.clone() };
        let mut release = base.release.clone();
        release.inputs.templates.retain(|url, _| files::parse_url(url).as_ref() != Some(&named));
        if let Some(entry) = release.inputs.objects.get_mut(&named.to_string()) {
            let input = Input::Object(named.clone());
            let users: Vec<_> =
                base.slots.values().filter(|slot| slot.named.as_ref() == Some(&input)).collect();
            let artifact = match users.is_empty()
                && base.model.inputs().contains(&Input::File(named.clone()))
            {
                true => files::download(self.cx, object).await?.0,
                false => files::read_package(self.cx, object, &users).await?,
            };
            // With no earlier content to compare it with, it has to be taken for new.
            if entry.replace(artifact).is_none() {
                self.pin_users_of(&mut release, base, &named).await?;
            }
        }
        self.complete_with_fresh_values(release, base).await
    }
}

/// An earlier hotdrop has stored a stack's parameters as CloudFormation showed them.
fn hide_masked_parameters(release: &mut Release) {
    if masked::is_from_stack(&release.template) {
        let doubtful =
            release.parameters.extract_if(.., |_, value| masked::may_be_masked(value.expose()));
        release.hidden_parameters.extend(doubtful.map(|(name, _)| name));
    }
}

/// CloudFormation shows a NoEcho parameter as four stars, and its guide as five.
fn is_stars(value: &Secret) -> bool {
    matches!(value.expose(), "****" | "*****")
}

/// Gives each declared parameter its value: the given one, else the last one, else the default.
fn set_parameters(release: &mut Release, mut given: BTreeMap<String, Secret>) -> Result<()> {
    let mut earlier = std::mem::take(&mut release.parameters);
    let earlier_hidden = std::mem::take(&mut release.hidden_parameters);
    for declared in hotdrop_plan::declared_parameters(&release.template)? {
        let name = declared.name;
        let mut value = given.remove(&name);
        let is_masked = value.take_if(|value| declared.no_echo && is_stars(value)).is_some();
        let value = value.or_else(|| earlier.remove(&name));
        if is_masked && value.is_none() && !earlier_hidden.contains(&name) {
            let message = format!(
                "the parameter {name:?} is given as stars, and has no value to keep; give the real one"
            );
            return Err(Error::refused(ErrorCode::InvalidParameter, message));
        }
        if value.is_none() && earlier_hidden.contains(&name) {
            release.hidden_parameters.insert(name);
        } else if let Some(value) = value.or(declared.default.map(Secret::from)) {
            release.parameters.insert(name, value);
        }
    }
    match given.into_keys().next() {
        None => Ok(()),
        Some(name) => Err(Error::refused(
            ErrorCode::InvalidParameter,
            format!(
                "{} declares no parameter {name:?}; declare it, or leave it out",
                release.template.name
            ),
        )),
    }
}
