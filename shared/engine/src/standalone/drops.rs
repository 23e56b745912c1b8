//! What one drop makes of a standalone function's release.

use hotdrop_definition::{Definition, NamedCode};
use hotdrop_plan::{CodeSlot, Input};
use hotdrop_protocol::{
    ErrorCode,
    command::PlanRequest,
    drop_key::{DropKind, FUNCTION},
    release::{Artifact, Inputs, ObjectRef, PinnedCode, TemplateFile},
    report::Failure,
};

use super::{MASK, is_code_only, parts};
use crate::{
    Error, Result,
    drops::{Applied, Draft, Drop, Package},
    error::if_allowed,
    pass::Pass,
    releases::{Loaded, content, files, same_bytes},
    swap::update::variables_of,
};

fn drafted(release: Loaded) -> Applied {
    Draft { release, left: Vec::new() }.into()
}

fn conflict(message: impl Into<String>) -> Error {
    Error::refused(ErrorCode::ConflictingCode, message)
}

impl Pass<'_> {
    /// `waiting` is a definition from earlier in the batch, which is judged with the code that follows it.
    pub async fn apply_to_function(
        &mut self,
        draft: Option<&Draft>,
        waiting: Option<&Definition>,
        drop: &Drop,
        code_follows: bool,
    ) -> Result<Applied> {
        let live = self.live().await?;
        let base = draft.map(|draft| &draft.release).or(live.as_deref());
        let mut object = drop.object(&self.cx.installation.drop_bucket);
        if drop.kind == DropKind::Definition {
            let file = files::read_text(self.cx, &object).await?;
            return self.apply_definition(base, &file, code_follows, None).await;
        }
        let code_only = base.is_some_and(is_code_only);
        let mut definition = match (waiting, base) {
            (Some(waiting), _) => waiting.clone(),
            (None, Some(base)) if code_only => self.definition_as_it_runs(base).await?,
            // That hash was of the code that came with it.
            (None, Some(base)) => Definition { source_code_hash: None, ..parts(&base.release)?.1 },
            (None, None) => return Ok(Applied::AwaitsDefinition),
        };
        // Code that `push` has uploaded for `filename` gives way to the next that is dropped.
        let pushed = format!("{}artifacts/", self.cx.target.drop_prefix());
        if waiting.is_none()
            && drop.kind != DropKind::Artifact
            && definition.s3_key.as_ref().is_some_and(|key| key.starts_with(&pushed))
        {
            (definition.s3_bucket, definition.s3_key, definition.s3_object_version) =
                (None, None, None);
        }
        if drop.kind != DropKind::Artifact && definition.named_code().is_some() {
            let named =
                if definition.is_image() { "`image_uri`" } else { "`s3_bucket` and `s3_key`" };
            return Err(conflict(format!(
                "the definition takes its code from {named}; drop one without, or change that"
            )));
        }
        let slot = self.slot_of(&definition)?;
        if matches!(drop.kind, DropKind::Source(_)) {
            // It could not be the hash of a package that is yet to be built.
            definition.source_code_hash = None;
            object = match self.package_source(&object, FUNCTION, Some(&slot)).await? {
                Package::Ready(package) => package,
                Package::Unbuilt(order) => return Ok(Applied::AwaitsBuild(order)),
            };
        }
        let code = PinnedCode::Object(files::read_package(self.cx, &object, &[&slot]).await?);
        self.with_code(base, &definition, code, code_only).await.map(drafted)
    }

    /// With `planned`, nothing is copied, and files that `push` would upload count as there.
    pub async fn apply_definition(
        &self,
        base: Option<&Loaded>,
        file: &TemplateFile,
        code_follows: bool,
        planned: Option<&PlanRequest>,
    ) -> Result<Applied> {
        if base.is_some_and(is_code_only) {
            let target = self.cx.target;
            let message = format!(
                "another tool owns the settings of {target}; run `hotdrop import {target}` to take them over"
            );
            return Err(Error::refused(ErrorCode::CodeOnly, message));
        }
        let definition = self.with_live_values(self.parse_definition(file)?, file).await?;
        let slot = self.slot_of(&definition)?;
        let current = base.and_then(|base| Some(&base.release.function.as_ref()?.code));
        let code = match (definition.named_code(), current) {
            (Some(NamedCode::File(_)), _) => {
                return Err(conflict(format!(
                    "{}: `filename` is for `hotdrop push`; leave it out, and drop code.zip",
                    file.name
                )));
            }
            (Some(NamedCode::Image(uri)), _) => self.pinned_image(uri).await?,
            (Some(NamedCode::Object(object)), _) => {
                files::check_reach(self.cx, &object)?;
                match planned.and_then(|request| crate::releases::planned_upload(request, &object))
                {
                    Some(artifact) => PinnedCode::Object(artifact),
                    None => {
                        let code = PinnedCode::Object(
                            files::read_package(self.cx, &object, &[&slot]).await?,
                        );
                        if planned.is_some() { code } else { self.durable(code).await? }
                    }
                }
            }
            (None, Some(PinnedCode::Object(current))) if !code_follows => {
                // Another handler or architecture may not fit the code that is there.
                let expects = |slot: &CodeSlot| {
                    (slot.runtime.clone(), slot.handler.clone(), slot.architecture.clone())
                };
                if base.and_then(|base| base.slots.get(FUNCTION)).map(expects)
                    != Some(expects(&slot))
                    && let Err(error) =
                        files::read_package(self.cx, &current.object, &[&slot]).await
                {
                    let failure = self.cx.judge(error)?;
                    let message = format!(
                        "the code that runs does not fit it ({failure}); `hotdrop push` changes both in one drop"
                    );
                    return Err(Failure { message, ..failure }.into());
                }
                PinnedCode::Object(current.clone())
            }
            (None, _) => return Ok(Applied::AwaitsCode(Box::new(definition))),
        };
        self.with_code(base, &definition, code, false).await.map(drafted)
    }

    /// `import` and `status` show each variable as stars, which stand for the value that it has.
    async fn with_live_values(
        &self,
        mut definition: Definition,
        file: &TemplateFile,
    ) -> Result<Definition> {
        let variables = definition.environment.variables.iter_mut();
        let masked: Vec<_> = variables.filter(|(_, value)| value.expose() == MASK).collect();
        if masked.is_empty() {
            return Ok(definition);
        }
        let function = self.cx.cloud.functions.get(self.cx.target.name(), None).await?;
        let live = function.as_ref().and_then(variables_of);
        self.cx.learn_secrets(live.into_iter().flat_map(|live| live.values()));
        for (name, value) in masked {
            *value = live.and_then(|live| live.get(name)).cloned().ok_or_else(|| {
                let message = format!(
                    "{}: the variable {name:?} is `{MASK}`, and the function has no value of that name to keep; give the real one",
                    file.name
                );
                Error::refused(ErrorCode::InvalidDefinition, message)
            })?;
        }
        Ok(definition)
    }

    /// Keeps the code that is there if it has the same bytes and still exists, so that nothing changes.
    async fn with_code(
        &self,
        base: Option<&Loaded>,
        definition: &Definition,
        mut code: PinnedCode,
        code_only: bool,
    ) -> Result<Loaded> {
        if let PinnedCode::Object(artifact) = &code {
            let mismatch = |error: hotdrop_definition::HashMismatch| {
                Error::refused(ErrorCode::HashMismatch, error.to_string())
            };
            definition.verify_code(&artifact.sha256).map_err(mismatch)?;
            if let Some(current) = base.and_then(|base| Some(&base.release.function.as_ref()?.code))
                && same_bytes(current, &code)
                && self.is_still_there(current).await?
            {
                code = current.clone();
            }
        }
        self.function_release(definition, code, code_only)
    }

    async fn pinned_image(&self, uri: String) -> Result<PinnedCode> {
        let digest = if_allowed(self.cx.cloud.lookups.image_digest(&uri).await)?.flatten();
        let inputs = Inputs { images: [(uri.clone(), digest)].into(), ..Inputs::default() };
        Ok(content(&inputs, &Input::Image(uri.clone())).unwrap_or(PinnedCode::Image(uri)))
    }

    /// What the definition expects of a package.
    fn slot_of(&self, definition: &Definition) -> Result<CodeSlot> {
        let object = ObjectRef { bucket: "none".to_owned(), key: "none".to_owned(), version: None };
        let nothing =
            PinnedCode::Object(Artifact { object, etag: String::new(), sha256: String::new() });
        let slot = self.function_release(definition, nothing, false)?.slots.remove(FUNCTION);
        slot.ok_or(Error::Inconsistent("a definition has no function"))
    }
}
