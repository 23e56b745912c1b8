//! A REST API's stages. Each serves a Deployment, which is a snapshot of the API.
//!
//! Tools get a new snapshot by giving the Deployment a new logical id. A hotswap then makes one itself
//! and moves the stages to it. Without a new id the change is left to CloudFormation.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Enabled, Resource, Value};
use hotdrop_protocol::{ResourcePath, SecretMap};

use super::{Api, REST_API, SAM_REST_API, changes_only_the_definition};
use crate::{
    Creation, Model, Patch, Question, Reason, ResourceUpdate, Wanted,
    compare::{Differences, Sides},
    model::{Tree, property},
    path,
    resolver::{Gap, Resolver},
    resources::{ResourceKind, in_place::linked, shape},
};

pub const DEPLOYMENT: &str = "AWS::ApiGateway::Deployment";
pub const STAGE: &str = "AWS::ApiGateway::Stage";
const METHOD: &str = "AWS::ApiGateway::Method";
const DEPLOYMENT_ID: &str = "DeploymentId";

/// A Deployment that has other properties also sets up its stage, which only CloudFormation does.
const PLAIN: [&str; 3] = ["Description", "RestApiId", "StageName"];

/// One Deployment, with the stages that serve it.
pub struct Redeployment<'a> {
    pub api: &'a str,
    /// The Deployment's paths in the two releases. SAM's is in neither.
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
    /// Never empty.
    stages: Vec<Stage<'a>>,
}

struct Stage<'a> {
    /// For a stage that is not a resource of the template, this path is derived from its API's.
    path: ResourcePath,
    name: &'a Value,
    is_resource: bool,
}

fn target<'r>(resource: &'r Resource, name: &str) -> Option<&'r str> {
    property(resource, name).as_reference().map(|to| to.path.as_str())
}

/// Each of the release's Deployments that a stage serves.
fn served(tree: &Tree) -> Vec<Redeployment<'_>> {
    let plain = tree.of_type(DEPLOYMENT).filter_map(|(path, deployment)| {
        let api =
            target(deployment, "RestApiId").filter(|api| tree.get(api, REST_API).is_some())?;
        let resources =
            tree.of_type(STAGE).filter(|(_, it)| target(it, DEPLOYMENT_ID) == Some(path));
        let mut stages: Vec<_> = resources
            .map(|(path, it)| Stage {
                path: path.into(),
                name: property(it, "StageName"),
                is_resource: true,
            })
            .collect();
        if let Some(name) = deployment.properties.get("StageName") {
            let label = name.as_str().filter(|_| !name.is_secret()).unwrap_or("Stage");
            stages.push(Stage { path: format!("{api}.{label}").into(), name, is_resource: false });
        }
        (!stages.is_empty()).then_some(Redeployment { api, old: None, new: Some(path), stages })
    });
    let by_sam = tree.of_type(SAM_REST_API).map(|(api, resource)| {
        let (path, name) = (format!("{api}.Stage").into(), property(resource, "StageName"));
        Redeployment {
            api,
            old: None,
            new: None,
            stages: vec![Stage { path, name, is_resource: false }],
        }
    });
    plain.chain(by_sam).collect()
}

/// The APIs, by their paths, of which a new snapshot would differ from the last.
pub fn changed_apis<'a>(differences: &Differences<'a>) -> BTreeSet<&'a str> {
    let changes = differences.modified.values();
    let apis = changes.filter_map(|change| match change.new.resource_type.as_str() {
        _ if change.properties.iter().all(|name| name == "Description") => None,
        METHOD => target(change.new, "RestApiId"),
        "AWS::ApiGatewayV2::Integration" => target(change.new, "ApiId"),
        kind => super::TYPES.contains(&kind).then_some(change.path),
    });
    apis.collect()
}

/// The changed APIs of which some stage stays on its Deployment.
pub fn changed_without_snapshot<'a>(
    sides: Sides<'a>,
    differences: &Differences<'a>,
    redeployments: &[Redeployment<'_>],
) -> BTreeSet<&'a str> {
    let (changed, mut staying) = (changed_apis(differences), served(&sides.new.effective));
    staying.retain(|one| redeployments.iter().all(|renewed| renewed.step() != one.step()));
    staying.iter().map(|one| one.api).filter(|api| changed.contains(api)).collect()
}

/// The Deployments that get a new logical id, for the same API and stages.
pub fn redeployments<'a>(sides: Sides<'a>, differences: &Differences<'a>) -> Vec<Redeployment<'a>> {
    let (old, new) = (&*sides.old.effective, &*sides.new.effective);
    let earlier = served(old);
    let renewed = served(new).into_iter().filter_map(|one| {
        let Some(path) = one.new else {
            let change = differences.modified.get(one.api)?;
            return (Api.covers(change) && changes_only_the_definition(change)).then_some(one);
        };
        let old_path = earlier.iter().find(|other| other.step() == one.step())?.new?;
        let (before, after) = (old.get(old_path, DEPLOYMENT)?, new.get(path, DEPLOYMENT)?);
        let is_alike = after.properties.keys().all(|name| PLAIN.contains(&name.as_str()))
            && PLAIN[1..].iter().all(|name| property(before, name) == property(after, name))
            && (&before.enabled, &after.enabled) == (&Enabled::Yes, &Enabled::Yes)
            && path::stack_of(old_path) == path::stack_of(path);
        let is_renamed = differences.added.contains(path) && !new.resources.contains_key(old_path);
        let is_seen = new.macro_over(path).is_none() && !new.may_be_named_unseen(path);
        (is_alike && is_renamed && is_seen).then_some(Redeployment { old: Some(old_path), ..one })
    });
    renewed.collect()
}

impl Redeployment<'_> {
    /// The path of the step that makes the snapshot. Unlike a logical id, it is the same in each release.
    pub fn step(&self) -> ResourcePath {
        let first = self.stages.iter().map(|stage| &stage.path).min();
        format!("{}.Deployment", first.map_or("", ResourcePath::as_str)).into()
    }

    /// The snapshot, and the moves of the stages that are no resources with a change of their own.
    pub fn steps(&self, resolver: &mut Resolver<'_>) -> Result<Vec<ResourceUpdate>, Gap> {
        let unlisted = self.stages.iter().filter(|stage| !stage.is_resource);
        let moves: Vec<_> = unlisted.map(|stage| self.move_to_snapshot(stage, resolver)).collect();
        [self.snapshot(resolver)].into_iter().chain(moves).collect()
    }

    fn snapshot(&self, resolver: &mut Resolver<'_>) -> Result<ResourceUpdate, Gap> {
        let tree = &*resolver.model.effective;
        if tree
            .resources
            .get(self.api)
            .is_some_and(|it| it.properties.contains_key("CanarySetting"))
        {
            return Err(Gap::blocked(
                Reason::TrafficShifting,
                "is served by a stage with a canary",
            ));
        }
        let api_id = resolver.physical_id(self.api);
        let deployment = self.new.and_then(|path| tree.get(path, DEPLOYMENT));
        let description = deployment.map_or(&Value::Absent, |it| property(it, "Description"));
        let mut values = SecretMap::default();
        values.insert("Description", resolver.text(description)?.unwrap_or_default().into());
        values.insert("RestApiId", api_id?.into());
        let creation =
            Creation { resource_type: DEPLOYMENT.to_owned(), values, secrets: Vec::new() };
        let methods =
            tree.of_type(METHOD).filter(|(_, it)| target(it, "RestApiId") == Some(self.api));
        let after = methods.map(|(path, _)| path).chain([self.api]).map(Into::into).collect();
        Ok(ResourceUpdate {
            after,
            ..ResourceUpdate::new(&self.step(), "", Wanted::Creation(creation))
        })
    }

    fn move_to_snapshot(
        &self,
        stage: &Stage<'_>,
        resolver: &mut Resolver<'_>,
    ) -> Result<ResourceUpdate, Gap> {
        let update = self.stage_update(stage, Patch::default(), resolver)?;
        Ok(linked(update, [(DEPLOYMENT_ID.to_owned(), self.step())].into()))
    }

    fn stage_update(
        &self,
        stage: &Stage<'_>,
        patch: Patch,
        resolver: &mut Resolver<'_>,
    ) -> Result<ResourceUpdate, Gap> {
        let api_id = resolver.physical_id(self.api);
        let name = match stage.is_resource {
            true => resolver.physical_id(&stage.path)?.to_owned(),
            false => shape::text(&resolver.known(stage.name)?)?,
        };
        let patch = Wanted::Patch(Patch { resource_type: STAGE.to_owned(), ..patch });
        Ok(ResourceUpdate::new(&stage.path, &format!("{}|{name}", api_id?), patch))
    }

    /// The stage on hotdrop's own snapshot while there is one, and otherwise on the stack's.
    fn stage_as_released(
        &self,
        stage: &Stage<'_>,
        resolver: &mut Resolver<'_>,
    ) -> Option<ResourceUpdate> {
        let in_stack = self.new.map_or_else(|| format!("{}Deployment", self.api), str::to_owned);
        let ids =
            [self.step(), in_stack.into()].map(|path| resolver.ask(Question::PhysicalId(path)));
        let mut patch = Patch { changed: [DEPLOYMENT_ID.to_owned()].into(), ..Patch::default() };
        patch.values.insert(DEPLOYMENT_ID, ids.into_iter().find_map(|id| id.ok()?)?.into());
        self.stage_update(stage, patch, resolver).ok()
    }
}

/// The updates that put the stages which direct calls have moved where the release has them.
///
/// `spoilt` are the APIs that still held a hotswap's changes when CloudFormation took a snapshot of
/// them. Their stages need a new snapshot once the API itself is restored.
pub fn stages_to_restore(
    touched: &BTreeMap<ResourcePath, BTreeSet<String>>,
    spoilt: &BTreeSet<&str>,
    resolver: &mut Resolver<'_>,
) -> Vec<ResourceUpdate> {
    let mut updates = Vec::new();
    for one in served(&resolver.model.effective) {
        if spoilt.contains(one.api) {
            updates.extend(one.snapshot(resolver));
            let moves = one.stages.iter().map(|stage| one.move_to_snapshot(stage, resolver));
            updates.extend(moves.flatten());
            continue;
        }
        let is_moved =
            |it: &&Stage<'_>| touched.get(&it.path).is_some_and(|it| it.contains(DEPLOYMENT_ID));
        let moved = one.stages.iter().filter(is_moved);
        updates.extend(moved.filter_map(|stage| one.stage_as_released(stage, resolver)));
    }
    updates
}

/// Whether a hotswap may have caused a difference that CloudFormation reports in a stage. Any moved
/// stage counts, because CloudFormation and hotdrop name a stage of SAM's differently.
pub fn is_stage_swapped(
    resource_type: &str,
    name: &str,
    touched: &BTreeMap<ResourcePath, BTreeSet<String>>,
) -> bool {
    (resource_type, name) == (STAGE, DEPLOYMENT_ID)
        && touched.values().any(|names| names.contains(DEPLOYMENT_ID))
}

impl Model {
    /// The paths of all that a hotswap of a REST API may write, or that goes into its snapshot.
    pub fn rest_api_parts(&self) -> Vec<ResourcePath> {
        let methods = self.effective.of_type(METHOD).map(|(path, _)| path.into());
        let served = served(&self.effective).into_iter().flat_map(|one| {
            let own = [one.api.into(), one.step()];
            one.stages.into_iter().map(|stage| stage.path).chain(own)
        });
        methods.chain(served).collect()
    }

    /// The API that the resource at `path` is, or is a method of.
    pub(crate) fn rest_api_of<'a>(&'a self, path: &'a str) -> Option<&'a str> {
        let resource = self.effective.resources.get(path)?;
        match resource.resource_type.as_str() {
            METHOD => target(resource, "RestApiId"),
            REST_API | SAM_REST_API => Some(path),
            _ => None,
        }
    }
}
