//! A release, parsed and evaluated once.

mod includes;
mod inputs;
mod load;
mod local;
mod nested_outputs;
mod opaque;
mod parameters;
mod secrets;
mod slots;
mod tree;

use std::{collections::BTreeMap, fmt, sync::Arc};

use hotdrop_evaluate::{Context, Place};
use hotdrop_protocol::{
    ResourcePath,
    release::{Artifact, Inputs, ObjectRef, Pin, PinnedCode, Release, TemplateFile},
};
pub(crate) use includes::Included;
pub(crate) use load::{Loader, parse};
pub(crate) use local::{LocalFiles, local_path};
pub use parameters::{ParameterDeclaration, declared_parameters};
pub use slots::CodeSlot;
pub(crate) use tree::{LoadedStack, Tree, declared_id, property};

use crate::{Environment, PlanError, masked, pins, resources};

/// A release's templates, nested ones included, evaluated with and without its pins.
#[derive(Clone)]
pub struct Model {
    /// With the pins written in.
    pub(crate) effective: Arc<Tree>,
    pub(crate) unpinned: Arc<Tree>,
    pub(crate) written_pins: BTreeMap<ResourcePath, Pin>,
    /// The unpinned path of each Version that a pin renamed, by its effective path.
    pub(crate) original_paths: BTreeMap<ResourcePath, ResourcePath>,
    pub(crate) recorded: Inputs,
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) place: Place,
    /// Some of its text came from CloudFormation, and has a `?` that may stand for other text.
    pub(crate) may_be_masked: bool,
    /// Empty offline.
    pub(crate) provider_service_token: String,
}

impl Model {
    /// Loads the release even if it lacks inputs. [`Self::missing_inputs`] lists those.
    pub fn load(release: &Release, env: &Environment) -> Result<Self, PlanError> {
        Self::load_after(release, env, None)
    }

    /// Gives the same result as [`Self::load`], but reuses the templates that `release` shares with
    /// `earlier`. After a code drop, only the templates that have pins are evaluated again.
    pub fn load_after(
        release: &Release,
        env: &Environment,
        earlier: Option<&Self>,
    ) -> Result<Self, PlanError> {
        let model = Self::load_by(Loader::new(release, root_context(env)).after(earlier), earlier)?;
        Ok(Self { provider_service_token: env.provider_service_token.clone(), ..model })
    }

    /// Loads the release without an account. A parameter that has no value stays symbolic.
    pub(crate) fn load_offline(
        release: &Release,
        files: LocalFiles<'_>,
    ) -> Result<Self, PlanError> {
        let context = Context { allow_missing_parameters: true, ..Context::default() };
        Self::load_by(Loader::new(release, context).with_files(files), None)
    }

    fn load_by(mut loader: Loader<'_>, earlier: Option<&Self>) -> Result<Self, PlanError> {
        let (release, place) = (loader.release, loader.place().clone());
        let unpinned = loader.unpinned()?;
        let edits = pins::Edits::new(release, &unpinned)?;
        let alike = earlier.filter(|earlier| {
            Arc::ptr_eq(&earlier.unpinned, &unpinned)
                && earlier.written_pins == edits.written
                && earlier.recorded.containers == release.inputs.containers
        });
        let effective = match alike {
            Some(earlier) => Arc::clone(&earlier.effective),
            None if edits.templates.is_empty() => Arc::clone(&unpinned),
            None => Arc::new(loader.load(&edits.templates)?),
        };
        edits.verify(&effective)?;
        Ok(Self {
            may_be_masked: masked::is_in(release),
            effective,
            unpinned,
            written_pins: edits.written,
            original_paths: edits.original_paths,
            recorded: release.inputs.clone(),
            tags: release.tags.clone(),
            place,
            provider_service_token: String::new(),
        })
    }

    /// The resources that exist, or may, with SAM's functions and layers as Lambda's types.
    pub fn resource_types(&self) -> BTreeMap<ResourcePath, String> {
        let resources = self.effective.resources.iter();
        resources.map(|(path, resource)| (path.clone(), resource.resource_type.clone())).collect()
    }

    /// Whether its policy keeps this resource when the stack goes on to `next` and drops or replaces it.
    pub fn is_retained(&self, path: &str, next: &Self) -> bool {
        let is_replaced = next.effective.resources.contains_key(path);
        let name = if is_replaced { "UpdateReplacePolicy" } else { "DeletionPolicy" };
        let policy = || self.effective.resources.get(path)?.attributes.get(name)?.as_str();
        policy().is_some_and(|policy| policy.starts_with("Retain"))
    }

    /// The path and the template of each nested stack whose template could be read.
    pub fn nested_templates(&self) -> impl Iterator<Item = (&ResourcePath, &TemplateFile)> {
        let nested = self.unpinned.stacks.iter().filter(|(path, _)| !path.is_empty());
        nested.map(|(path, stack)| (path, &*stack.file))
    }

    /// For each resource whose deployed logical id SAM ends with ten hex digits: what precedes them.
    pub fn stack_id_prefixes(&self) -> BTreeMap<ResourcePath, String> {
        let resources = self.effective.resources.iter();
        resources
            .filter_map(|(path, resource)| match resource.resource_type.as_str() {
                resources::api::SAM_REST_API => {
                    let deployment = format!("{path}Deployment");
                    Some((deployment.as_str().into(), deployment))
                }
                _ => Some((path.clone(), resource.sam.as_ref()?.hashed_id_prefix.clone()?)),
            })
            .collect()
    }

    /// The object that the function or layer at `path` names, as it was found.
    pub(crate) fn artifact(&self, path: &str, named: &ObjectRef) -> Option<&Artifact> {
        match self.written_pins.get(path).map(|pin| &pin.code) {
            Some(PinnedCode::Object(artifact)) => Some(artifact),
            _ => self.recorded.objects.get(&named.to_string())?.as_ref(),
        }
    }
}

/// Templates hold secrets, so only the shape is shown.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("resources", &self.resource_types()).finish_non_exhaustive()
    }
}

pub(crate) fn root_context(env: &Environment) -> Context {
    Context {
        place: Place {
            partition: Some(env.partition.clone()),
            region: Some(env.region.clone()),
            account: Some(env.account.clone()),
        },
        stack_name: Some(env.stack_name.clone()),
        stack_id: env.stack_id.clone(),
        notification_arns: Some(env.notification_arns.clone()),
        ..Context::default()
    }
}
