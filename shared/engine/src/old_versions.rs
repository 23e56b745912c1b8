//! Deletes the versions that hotdrop has published, once nothing needs them and no caller can meet them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use hotdrop_cloud::{ErrorKind, functions::Routing};
use hotdrop_plan::VersionRef;
use hotdrop_store::{
    state::{OwnVersion, Record, Retired},
    swap::SwapRun,
};

use crate::{Result, facts::version_number, pass::Pass};

/// Lambda may send callers to an alias's former version for a while after the move.
const KEPT_AFTER_SERVING: Duration = Duration::from_secs(10 * 60);

/// The ARNs of what the stack has, and of what serves in its place.
pub fn in_use(record: &Record) -> impl Iterator<Item = &String> {
    let physical_ids = record.stack.iter().flat_map(|stack| stack.physical_ids.values());
    physical_ids.chain(record.stand_ins.values().map(|stand_in| &stand_in.arn))
}

/// Newer than every version of its function that is in use. CloudFormation would refuse to create
/// its equal, so it would stop a plain deploy of the template that it came from.
pub fn is_ahead(record: &Record, version: &OwnVersion) -> bool {
    let OwnVersion::Function { name, version } = version else { return false };
    let of_function = in_use(record).filter(|arn| arn.contains(&format!(":{name}:")));
    let newest = of_function.filter_map(|arn| version_number(arn)).max();
    newest.is_some() && version.parse().ok() > newest
}

fn versions_of(routing: &Routing) -> impl Iterator<Item = &String> {
    [&routing.version].into_iter().chain(routing.extra.as_ref().map(|(extra, _)| extra))
}

impl Pass<'_> {
    pub async fn collect_garbage(&mut self) -> Result<()> {
        if self.state.garbage.is_empty() {
            return Ok(());
        }
        for version in std::mem::take(&mut self.state.garbage) {
            if !self.delete_version(&version).await? {
                self.state.record.own_versions.insert(0, version);
            }
        }
        self.save().await
    }

    /// Whether it is gone. A refusal, as for a version replicated to the edge, stops nothing.
    pub async fn delete_version(&self, version: &OwnVersion) -> Result<bool> {
        self.cx.hold().await?;
        let lambda = &self.cx.cloud.functions;
        let deleted = match version {
            OwnVersion::Function { name, version } => lambda.delete_version(name, version).await,
            OwnVersion::Layer { arn } => lambda.delete_layer_version(arn).await,
        };
        let refusal = deleted.err().filter(|error| error.kind != ErrorKind::NotFound);
        if let Some(error) = refusal.clone().filter(|error| error.kind == ErrorKind::Transient) {
            return Err(error.into());
        }
        Ok(refusal
            .inspect(|error| tracing::warn!(?version, %error, "a version was not deleted"))
            .is_none())
    }

    /// Each version that an alias of this run has been on is given its whole time again.
    pub fn note_served(&mut self, run: &SwapRun) {
        for step in &run.aliases {
            let published = run.functions.iter().find(|one| one.path == step.to.function);
            let to = match &step.to.to {
                VersionRef::Existing(version) => Some(version),
                _ => published.and_then(|one| Some(&one.version.as_ref()?.number)),
            };
            for version in step.from.iter().flat_map(versions_of).chain(to) {
                let (name, version) = (step.to.function_name.clone(), version.clone());
                let served = OwnVersion::Function { name, version };
                self.state.record.retired.retain(|retired| retired.version != served);
            }
        }
    }

    fn has_waited(&self, retired: &Retired) -> bool {
        retired.since.is_some_and(|since| self.cx.since(since) >= KEPT_AFTER_SERVING)
    }

    pub fn has_versions_to_delete(&self) -> bool {
        self.state.record.retired.iter().any(|retired| self.has_waited(retired))
    }

    /// A function's version is first retired, and deleted by a later clean-up.
    pub async fn prune_versions(&mut self) -> Result<()> {
        let surplus = self.surplus_versions();
        self.state.record.retired.retain(|retired| surplus.contains(&retired.version));
        let mut aliased = BTreeMap::new();
        for version in surplus {
            let retired = self.state.record.retired.iter().find(|one| one.version == version);
            let retired = retired.filter(|retired| retired.since.is_some());
            let has_waited = retired.map(|retired| self.has_waited(retired));
            if has_waited == Some(false) {
                continue;
            }
            let is_aliased = self.is_aliased(&version, &mut aliased).await?;
            let is_layer = matches!(version, OwnVersion::Layer { .. });
            let is_due = has_waited.is_some() || is_layer;
            let is_gone = is_due && !is_aliased && self.delete_version(&version).await?;
            let record = &mut self.state.record;
            record.retired.retain(|retired| retired.version != version);
            if is_gone {
                record.own_versions.retain(|own| *own != version);
            } else if !is_aliased && !is_layer {
                // One that Lambda would not delete is tried again after the same time.
                record.retired.push(Retired { version, since: Some(self.cx.now()) });
            }
        }
        let record = &mut self.state.record;
        let used: BTreeSet<_> = in_use(record).cloned().collect();
        record.version_code.retain(|arn, _| used.contains(arn));
        self.prune_spacers().await
    }

    fn surplus_versions(&self) -> Vec<OwnVersion> {
        let record = &self.state.record;
        let is_settled = record.stack.is_some() && record.unsettled.is_none();
        let mut newer = BTreeMap::<&str, u16>::new();
        let mut surplus = Vec::new();
        for version in record.own_versions.iter().rev() {
            let (family, arn_ending) = match version {
                OwnVersion::Function { name, version } => {
                    (name.as_str(), format!(":{name}:{version}"))
                }
                OwnVersion::Layer { arn } => {
                    (arn.rsplit_once(':').unwrap_or_default().0, arn.clone())
                }
            };
            let is_retired = record.retired.iter().any(|retired| retired.version == *version);
            let count = newer.entry(family).or_default();
            *count = count.saturating_add((!is_retired).into());
            let is_surplus = is_retired
                || *count > self.cx.policy.keep_versions.get()
                || (is_settled && is_ahead(record, version));
            if is_surplus && !in_use(record).any(|arn| arn.ends_with(&arn_ending)) {
                surplus.push(version.clone());
            }
        }
        surplus
    }

    /// `known` holds the aliased versions of the functions that have been asked about.
    async fn is_aliased(
        &self,
        version: &OwnVersion,
        known: &mut BTreeMap<String, BTreeSet<String>>,
    ) -> Result<bool> {
        let OwnVersion::Function { name, version } = version else { return Ok(false) };
        if !known.contains_key(name) {
            let aliases = self.cx.cloud.functions.list_aliases(name).await?;
            let versions = aliases.iter().flat_map(|alias| versions_of(&alias.routing));
            known.insert(name.clone(), versions.cloned().collect());
        }
        Ok(known.get(name).is_some_and(|versions| versions.contains(version)))
    }
}
