//! What follows every stack operation, whoever made it and however it ended.
//!
//! CloudFormation compares templates, not what runs. So it may leave hotswapped code that its new
//! template does not name, and its rollback may bring back code that has been replaced.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::{
    functions::Function,
    stacks::{STACK_TYPE, Stack},
};
use hotdrop_plan::{DesiredFunction, FunctionChange, Swap, Variable};
use hotdrop_protocol::{
    ResourcePath,
    function::{CodeSource, Setting},
    report::Resource,
};
use hotdrop_store::{operation::Purpose, state::StackRecord};

use crate::{
    Result,
    bypass::tag_property,
    context::{Context, PARALLEL},
    facts::PhysicalIds,
    pass::Pass,
    releases::Loaded,
    swap::update::{CODE, ENVIRONMENT, LAYERS, TAGS},
};

/// A stack's resources and those of its nested stacks, by path.
pub async fn all_resources(cx: &Context<'_>, stack: &str) -> Result<Vec<Resource>> {
    let mut all = Vec::new();
    let mut stacks = vec![(String::new(), stack.to_owned())];
    while let Some((prefix, stack)) = stacks.pop() {
        for mut resource in cx.cloud.stacks.resources(&stack).await? {
            if resource.status == "DELETE_COMPLETE" {
                continue;
            }
            resource.logical_id.insert_str(0, &prefix);
            if let Some(child) =
                resource.physical_id.clone().filter(|_| resource.resource_type == STACK_TYPE)
            {
                stacks.push((format!("{}/", resource.logical_id), child));
            }
            all.push(resource);
        }
    }
    Ok(all)
}

impl Pass<'_> {
    /// Reads what the stack consists of now. Answers its template.
    pub async fn survey(&mut self, stack: &Stack) -> Result<hotdrop_protocol::Secret> {
        let template = async { Ok(self.cx.cloud.stacks.template(&stack.id).await?) };
        let (resources, template) =
            futures::try_join!(all_resources(self.cx, &stack.id), template)?;
        let earlier = self.state.record.stack.take().unwrap_or_default();
        self.state.record.stack = Some(StackRecord {
            id: stack.id.clone(),
            stamp: Some(stack.stamp.clone()),
            template_hash: Some(hotdrop_archive::sha256(template.expose().as_bytes()).hex()),
            notification_arns: stack.notification_arns.clone(),
            physical_ids: resources
                .into_iter()
                .filter_map(|r| Some((r.logical_id, r.physical_id?)))
                .collect(),
            ..earlier
        });
        // They were evaluated with the old pseudo parameters.
        self.releases.clear();
        Ok(template)
    }

    /// Records that the stack describes this release, which is therefore live.
    pub fn go_live_settled(&mut self, release: &Loaded) {
        self.go_live(release);
        let record = &mut self.state.record;
        (record.unsettled, record.settle_error) = (None, None);
        if let Some(stack) = &mut record.stack {
            stack.release = Some(release.id.clone());
        }
        self.state.cleanup_due = true;
    }

    /// Puts back what the operation has taken from the live release. `deployed` is the release that
    /// it has deployed, if it succeeded. The code and aliases of `spared` functions are left alone.
    pub async fn catch_up(
        &mut self,
        deployed: Option<&Loaded>,
        spared: &BTreeSet<ResourcePath>,
    ) -> Result<()> {
        let (was_recorded, was_live) = (self.recorded().await?, self.live().await?);
        if let Some(release) = deployed {
            self.go_live_settled(release);
        }
        let Some(live) = deployed.or(was_live.as_deref()) else { return Ok(()) };
        let mut scope = self.state.record.touched.clone();
        let with_stand_ins: BTreeSet<_> = self
            .state
            .record
            .stand_ins
            .values()
            .filter_map(|stand_in| stand_in.function.clone())
            .collect();
        let operation = self.state.operation.clone();
        let is_settle = operation.as_ref().is_some_and(|op| op.purpose == Purpose::Settle);
        let settled_from = was_recorded.as_deref().filter(|_| is_settle && deployed.is_some());
        let twins = self.retire_stand_ins(live, deployed.is_some(), settled_from).await?;
        if deployed.is_some() {
            self.note_spacers_due(live, was_recorded.as_deref().filter(|_| operation.is_some()));
        }
        // The Versions of an imported stack may be meant to hold older code.
        if deployed.is_some() && (operation.is_some() || was_recorded.is_some()) {
            self.record_version_code(live, was_recorded.as_deref());
        }

        let before = [was_recorded.as_deref(), was_live.as_deref()];
        self.refresh_code_hashes(live, before, deployed.is_some(), &mut scope).await?;

        if deployed.is_some() {
            self.state.record.touched.retain(|path, _| spared.contains(path));
        }
        if scope.is_empty() && with_stand_ins.is_empty() && operation.is_none() {
            return Ok(());
        }
        let attempted = operation.as_ref().filter(|_| deployed.is_none());
        let attempted = self.load_if_any(attempted.and_then(|op| op.release.clone())).await?;
        let mut swap = Swap::default();
        for DesiredFunction { mut change, mut aliases, role } in self.describe(live).await? {
            let mut properties = scope.remove(&change.path).unwrap_or_default();
            let right_code = self.right_code(&change, live).source;
            // CloudFormation's rollback has read the old key again, whatever that holds by now.
            if right_code.is_some()
                && attempted.as_ref().is_some_and(|attempted| {
                    attempted.identity_of(&change.path, None)
                        != live.identity_of(&change.path, None)
                })
            {
                properties.insert(CODE.to_owned());
            }
            let mut publish = None;
            if spared.contains(&change.path) {
                properties.remove(CODE);
            } else {
                // After a settle, a Version that has a stand-in has been compared with that.
                let is_compared = settled_from.is_some() && with_stand_ins.contains(&change.path);
                if let Some(recorded) =
                    was_recorded.as_deref().filter(|_| deployed.is_some() && !is_compared)
                {
                    let mut wanted = restricted(change.clone(), &properties);
                    // Someone may have edited the code while our change set was running.
                    wanted.code = wanted.code.or(right_code.filter(|_| operation.is_some()));
                    // On an unsettled stack, a Version that is new to the live release can be one
                    // that CloudFormation has made for another. Nothing in it can be trusted.
                    let is_kept = live.versions_since(recorded, &change.path).next().is_none();
                    let reused_since = was_live.as_deref().filter(|was_live| {
                        let is_new = live.versions_since(was_live, &change.path).next().is_some();
                        is_new && is_kept && operation.is_some()
                    });
                    if reused_since.is_some() {
                        wanted = change.clone();
                        wanted.settings.extend(role.map(Setting::Role));
                    }
                    let new_since = reused_since.unwrap_or(recorded);
                    publish = self
                        .replace_misfrozen(wanted, &mut aliases, live, new_since, &twins)
                        .await?;
                }
                let moved = |path: &String| {
                    publish.is_some()
                        || with_stand_ins.contains(&change.path)
                        || scope.contains_key(path)
                };
                swap.aliases.extend(aliases.into_iter().filter(|alias| moved(&alias.path)));
            }
            if let Some(theirs) =
                operation.as_ref().and_then(|op| op.environments.get(&change.path))
            {
                let set =
                    theirs.iter().map(|(name, value)| (name.clone(), Variable::Set(value.clone())));
                change.environment = Some(set.collect());
                properties.insert(ENVIRONMENT.to_owned());
            }
            if !properties.is_empty() || publish.is_some() {
                let change = FunctionChange { publish, ..restricted(change, &properties) };
                swap.functions.push(self.with_saved_code(change, live));
            }
        }
        swap.resources = self.describe_resources(live).await?;
        swap.resources.retain(|resource| scope.contains_key(&resource.path));
        self.begin_repair(swap, live).await
    }

    /// Reads the hashes that only Lambda can tell, of the code that the operation has written.
    /// Code that has to be sent again instead is added to `scope`.
    async fn refresh_code_hashes(
        &mut self,
        live: &Loaded,
        [was_recorded, was_live]: [Option<&Loaded>; 2],
        succeeded: bool,
        scope: &mut BTreeMap<ResourcePath, BTreeSet<String>>,
    ) -> Result<()> {
        // CloudFormation zips inline code anew for a rollback, and never to the same bytes. Other
        // bytes may as well be someone's edit, so code that can be sent again is.
        if !succeeded && live.slots.values().any(|slot| slot.is_inline) {
            for DesiredFunction { change, .. } in self.describe(live).await? {
                if change.code.is_some_and(|code| matches!(code.source, CodeSource::Inline { .. }))
                {
                    scope.entry(change.path).or_default().insert(CODE.to_owned());
                }
            }
        }
        let mut unread = Vec::new();
        let hashes = &mut self.state.record.code_hashes;
        hashes.retain(|path, _| live.slots.contains_key(path));
        for (path, slot) in live.slots.iter().filter(|(_, slot)| !slot.is_layer) {
            let differs_from = |other: Option<&Loaded>| {
                other.and_then(|o| o.identity_of(path, None)) != Some(&slot.identity)
            };
            let hotswapped = scope.get(path).is_some_and(|properties| properties.contains(CODE));
            let written = succeeded && differs_from(was_recorded);
            let rezipped = !succeeded && slot.named.is_none() && !hotswapped;
            if written || rezipped || differs_from(was_live) {
                hashes.remove(path);
            }
            let known = hashes.contains_key(path)
                || slot.code.as_ref().is_some_and(|code| code.sha256.is_some());
            if !known && (written || !hotswapped) {
                unread.push(path.clone());
            }
        }
        let running = self.read_functions(live, unread).await?;
        self.state
            .record
            .code_hashes
            .extend(running.into_iter().map(|(path, function)| (path, function.code_sha256)));
        Ok(())
    }

    /// Notes the code that the new Versions of a stack operation were meant to hold.
    fn record_version_code(&mut self, release: &Loaded, before: Option<&Loaded>) {
        let ids = PhysicalIds::new(&self.state.record, release);
        let mut hashes = Vec::new();
        for (function, slot) in release.slots.iter().filter(|(_, slot)| !slot.is_layer) {
            let Some(hash) = slot.code.as_ref().and_then(|code| code.sha256.as_ref()) else {
                continue;
            };
            let versions: Vec<_> = match before {
                Some(before) => release.versions_since(before, function).collect(),
                None => slot.versions.keys().collect(),
            };
            let arns = versions.into_iter().filter_map(|version| ids.in_stack(version));
            hashes.extend(arns.map(|arn| (arn.to_owned(), hash.clone())));
        }
        self.state.record.version_code.extend(hashes);
    }

    /// Those of these functions that exist.
    pub async fn read_functions(
        &self,
        release: &Loaded,
        paths: Vec<ResourcePath>,
    ) -> Result<BTreeMap<ResourcePath, Function>> {
        let ids = PhysicalIds::new(&self.state.record, release);
        let functions = &self.cx.cloud.functions;
        let reads: Vec<_> = paths
            .into_iter()
            .filter_map(|path| {
                let name = ids.live(&path)?;
                Some(async move {
                    functions
                        .get(name, None)
                        .await
                        .map(|found| found.map(|function| (path, function)))
                })
            })
            .collect();
        let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}

/// Only these properties of a function: what others have set stays theirs.
pub fn restricted(mut change: FunctionChange, properties: &BTreeSet<String>) -> FunctionChange {
    change.code = change.code.filter(|_| properties.contains(CODE));
    change.environment = change.environment.filter(|_| properties.contains(ENVIRONMENT));
    change.layers = change.layers.filter(|_| properties.contains(LAYERS));
    change.settings.retain(|setting| properties.contains(setting.property()));
    let tag_keys =
        properties.iter().filter_map(|property| property.strip_prefix(&tag_property("")));
    change.remove_tags =
        tag_keys.filter(|key| !change.set_tags.contains_key(*key)).map(str::to_owned).collect();
    change
        .set_tags
        .retain(|key, _| properties.contains(TAGS) || properties.contains(&tag_property(key)));
    change
}
