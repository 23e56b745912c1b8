//! Carries a live build to another target or installation.
//!
//! The caller reads with the source's credentials and writes with the destination's, so neither
//! deployer needs a right in the other's account. The destination sees an ordinary drop.

mod copy;
mod source;

use std::{collections::BTreeMap, time::Duration};

use hotdrop_bundle::StackBundle;
use hotdrop_protocol::{
    ErrorCode, ReleaseId, Secret, Target,
    build::{Build, Scope},
    meta::Meta,
};
use serde::Serialize;
use tempfile::TempDir;

use crate::{
    Client, Error, Result, app,
    push::{self, Pushed, Until},
};

/// What to promote. It has no `Debug`, because a parameter may be a secret.
pub struct Promotion {
    pub source: Target,
    pub destination: Target,
    /// For an app: the members that have another name at the destination.
    pub renamed: BTreeMap<Target, Target>,
    /// How long the build must have been live and free of drift.
    pub soak: Option<Duration>,
    /// For the destination. Its other parameters keep their values.
    pub parameters: BTreeMap<String, String>,
}

/// Where a promoted build has come from.
#[derive(Clone, Debug, Serialize)]
pub struct Promoted {
    pub from: Target,
    pub release: Option<ReleaseId>,
    pub digest: Option<String>,
    /// How many files the destination lacked.
    pub copied: usize,
    /// An app's members that have had a release of their own since the app's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_members: Vec<Target>,
}

/// A build whose files are all at the destination.
pub struct Carried {
    pub origin: Promoted,
    destination: Target,
    /// Each with the members that go before it, and its own meta.
    stacks: Vec<(StackBundle, Vec<Target>, Meta)>,
    meta: Meta,
    _packages: TempDir,
}

impl Carried {
    pub async fn deploy(&self, to: &Client, until: Until) -> Result<Pushed> {
        let metadata = self.meta.clone().into();
        match &self.stacks[..] {
            [(only, ..)] if !self.destination.is_app() => {
                push::push(to, only, &metadata, until).await
            }
            all => {
                let members: Vec<_> = all
                    .iter()
                    .map(|(stack, after, meta)| app::Member {
                        stack,
                        after,
                        metadata: meta.clone().into(),
                    })
                    .collect();
                app::push(to, &self.destination, &members, &metadata, until).await
            }
        }
    }
}

/// Checks the build, and verifies and copies its files. This starts no deployment.
pub async fn prepare(from: &Client, to: &Client, promotion: &Promotion) -> Result<Carried> {
    let Promotion { source, destination, .. } = promotion;
    check_kinds(source, destination)?;
    from.require_apps("be the source of a promotion")?;
    to.require_apps("receive a promoted build")?;
    let (status, builds) = source::read(from, source, promotion.soak).await?;
    let names = destinations(promotion, &builds, from.drop_bucket == to.drop_bucket)?;
    for build in &builds {
        check_ties(from, to, build)?;
    }
    let parameters = parameters_of(&builds, &promotion.parameters)?;

    let folder =
        tempfile::tempdir().map_err(|error| Error::unreadable(&std::env::temp_dir(), error))?;
    let (mut stacks, mut copied) = (Vec::new(), 0);
    for (build, parameters) in builds.iter().zip(parameters) {
        let (mut stack, count) =
            copy::copy(from, to, build, &names[&build.target], folder.path()).await?;
        stack.release.parameters = parameters;
        let member = status.members.iter().filter(|member| member.target == build.target);
        let after = member.flat_map(|member| &member.after).filter_map(|other| names.get(other));
        stacks.push((stack, after.cloned().collect(), build.meta.clone()));
        copied += count;
    }
    let changed = status.members.into_iter().filter(|member| !member.as_released);
    let changed_members = changed.map(|member| member.target).collect();
    Ok(Carried {
        origin: Promoted {
            from: status.target,
            release: status.release,
            digest: status.digest,
            copied,
            changed_members,
        },
        destination: destination.clone(),
        stacks,
        meta: status.release_meta,
        _packages: folder,
    })
}

fn usage(message: String) -> Error {
    Error::new(ErrorCode::Usage, message)
}

fn check_kinds(source: &Target, destination: &Target) -> Result<()> {
    if *source == Target::Deployer {
        return Err(usage(
            "the deployer cannot be promoted; run `hotdrop install` at the destination".to_owned(),
        ));
    }
    if std::mem::discriminant(source) != std::mem::discriminant(destination) {
        let message = format!(
            "{source} cannot go to {destination}; a stack goes to a stack, a function to a function, and an app to an app"
        );
        return Err(usage(message));
    }
    Ok(())
}

/// Where each build goes.
fn destinations(
    Promotion { source, destination, renamed, .. }: &Promotion,
    builds: &[Build],
    is_same_deployer: bool,
) -> Result<BTreeMap<Target, Target>> {
    let is_member =
        |target: &&Target| source.is_app() && builds.iter().any(|it| it.target == **target);
    if let Some(unknown) = renamed.keys().find(|target| !is_member(target)) {
        return Err(usage(format!("--member names {unknown}, which is not a member of {source}")));
    }
    let name = |Build { target, .. }: &Build| {
        let name =
            if source.is_app() { renamed.get(target).unwrap_or(target) } else { destination };
        check_kinds(target, name)?;
        if is_same_deployer && builds.iter().any(|build| build.target == *name) {
            let hint = match source.is_app() {
                true => format!(
                    "give each member another name, as in `--member {0}={0}-prod`",
                    target.name()
                ),
                false => "give another `--to`, or `--to-region`, `--to-profile` or `--to-name`"
                    .to_owned(),
            };
            return Err(
                usage(format!("{name} would be both a source and a destination")).with_hint(hint)
            );
        }
        Ok((target.clone(), name.clone()))
    };
    let names: BTreeMap<_, _> = builds.iter().map(name).collect::<Result<_>>()?;
    let is_shared = |name: &&Target| names.values().filter(|other| other == name).count() > 1;
    match names.values().find(is_shared) {
        Some(name) => Err(usage(format!("two members would both go to {name}; check `--member`"))),
        None => Ok(names),
    }
}

fn check_ties(from: &Client, to: &Client, build: &Build) -> Result<()> {
    let is_same_account = from.place()?.account == to.place()?.account;
    let is_same_region = from.region() == to.region();
    let broken = build.ties.iter().filter(|tie| match &tie.to {
        Scope::Target => true,
        Scope::Account => !is_same_account,
        Scope::Region => !is_same_region,
        Scope::AccountAndRegion => !is_same_account || !is_same_region,
    });
    let reasons: Vec<_> = broken.map(|tie| tie.reason.as_str()).collect();
    if reasons.is_empty() {
        return Ok(());
    }
    let message =
        format!("the build of {} is tied to its source: {}", build.target, reasons.join(". "));
    Err(Error::new(ErrorCode::NotPortable, message))
}

/// For each build, the given parameters that its template declares.
fn parameters_of(
    builds: &[Build],
    given: &BTreeMap<String, String>,
) -> Result<Vec<BTreeMap<String, Secret>>> {
    let declared = |build: &Build| {
        let root =
            build.template.as_ref().and_then(|it| hotdrop_template::parse(it.text.expose()).ok());
        let is_declared = |name: &str| {
            root.as_ref().is_some_and(|it| it.get_path(&["Parameters", name]).is_some())
        };
        let taken = given.iter().filter(|(name, _)| is_declared(name));
        taken.map(|(name, value)| (name.clone(), value.as_str().into())).collect()
    };
    let all: Vec<BTreeMap<_, _>> = builds.iter().map(declared).collect();
    match given.keys().find(|name| all.iter().all(|taken| !taken.contains_key(*name))) {
        Some(name) => {
            Err(usage(format!("the build declares no parameter {name:?}; check its spelling")))
        }
        None => Ok(all),
    }
}
