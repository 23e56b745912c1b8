//! What each function and other hotswapped resource of a release should look like, for finding drift and for restoring it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Enabled, Resource};
use hotdrop_protocol::{ResourcePath, function::Setting};

use crate::{
    AliasMove, Facts, FunctionChange, LayerRef, Model, Outcome, ResourceUpdate, Variable,
    compare::{Differences, Sides, order},
    model::property,
    resolver::Resolver,
    resources::{
        ALIAS, FUNCTION, alias, api,
        function::{self, code, environment, settings, tags},
        kind_of, shape,
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredFunction {
    /// All that is known. Whatever is left out may be anything.
    pub change: FunctionChange,
    pub role: Option<String>,
    /// The aliases that have a known version and no weights.
    pub aliases: Vec<AliasMove>,
}

/// Leaves out a function about which nothing is certain: one that a macro may rewrite, one that may
/// not exist, and one whose name cannot be had.
pub fn describe(model: &Model, facts: &Facts) -> Outcome<Vec<DesiredFunction>> {
    let mut resolver = Resolver::new(model, Some(facts));
    let functions = model.effective.of_type(FUNCTION);
    let described =
        functions.filter_map(|(path, function)| describe_function(path, function, &mut resolver));
    let described = described.collect();
    resolver.outcome(described)
}

/// The properties that direct calls have written, by resource.
pub type Touched = BTreeMap<ResourcePath, BTreeSet<String>>;

/// Like [`describe`], for state machines, providers' resources, and the `touched` properties of
/// other types. A resource whose state is not known is left out.
///
/// `updated_from` is the release from which CloudFormation has just taken the stack to `model`. What
/// it has written on the way is left out too.
pub fn describe_resources(
    model: &Model,
    touched: &Touched,
    updated_from: Option<&Model>,
    facts: &Facts,
) -> Outcome<Vec<ResourceUpdate>> {
    let mut resolver = Resolver::new(model, Some(facts));
    let (mut touched, mut spoilt) = (touched.clone(), BTreeSet::new());
    if let Some(old) = updated_from.filter(|_| !touched.is_empty()) {
        let sides = Sides { old, new: model };
        let differences = Differences::between(sides);
        touched.retain(|path, names| {
            let change = differences.modified.get(path.as_str());
            let Some(change) = change.filter(|it| !it.properties.is_empty()) else { return true };
            names.retain(|name| !kind_of(change.new).writes(change, name));
            !names.is_empty()
        });
        let is_left = |api: &&str| touched.keys().any(|path| model.rest_api_of(path) == Some(*api));
        spoilt.extend(
            api::redeployments(sides, &differences).iter().map(|one| one.api).filter(is_left),
        );
    }
    let mut described = api::stages_to_restore(&touched, &spoilt, &mut resolver);
    for (path, resource) in &model.effective.resources {
        if resource.resource_type != api::STAGE
            && let Some(update) =
                kind_of(resource).describe(path, resource, touched.get(path), &mut resolver)
            && is_certain(path, resource, &mut resolver)
        {
            described.push(update);
        }
    }
    order::fill_after(&mut described, &model.effective);
    resolver.outcome(described)
}

fn describe_function(
    path: &str,
    function: &Resource,
    resolver: &mut Resolver<'_>,
) -> Option<DesiredFunction> {
    if !is_certain(path, function, resolver) || function::is_opaque(function) {
        return None;
    }
    // The rest is looked at even without a name, so that all questions are asked together.
    let found_name = function::name(path, function, resolver).ok();
    let name = found_name.as_deref().unwrap_or_default();
    let layers =
        resolver.known(property(function, "Layers")).and_then(|list| shape::texts::<Vec<_>>(&list));
    let change = FunctionChange {
        path: path.into(),
        name: name.to_owned(),
        code: code::read(path, function, resolver).ok(),
        settings: known_settings(function, name, resolver),
        environment: variables(function, resolver),
        layers: layers.ok().map(|arns| arns.into_iter().map(LayerRef::Arn).collect()),
        set_tags: own_tags(path, function, resolver),
        ..FunctionChange::default()
    };
    let role = resolver.text(property(function, "Role")).ok().flatten();
    let aliases = aliases(path, name, resolver);
    found_name.map(|_| DesiredFunction { change, role, aliases })
}

fn is_certain(path: &str, resource: &Resource, resolver: &mut Resolver<'_>) -> bool {
    let exists = match &resource.enabled {
        Enabled::Unknown(condition) => {
            resolver.known(condition).is_ok_and(|holds| holds.as_bool() == Some(true))
        }
        enabled => *enabled == Enabled::Yes,
    };
    exists && !resolver.model.effective.may_be_rewritten(path)
}

fn known_settings(function: &Resource, name: &str, resolver: &mut Resolver<'_>) -> Vec<Setting> {
    let has_default = |setting: &Setting| match setting {
        _ if function::other_lifecycle(function).is_some() => false,
        Setting::ImageConfig(_) => function::is_image(function),
        Setting::ReservedConcurrentExecutions(_) => true,
        _ => !setting.has_separate_call(),
    };
    let readers = settings::READERS.iter();
    readers
        .filter_map(|(key, read)| {
            let value = resolver.known(property(function, key)).ok()?;
            read(&value, name).ok().filter(|setting| !value.is_absent() || has_default(setting))
        })
        .collect()
}

fn variables(
    function: &Resource,
    resolver: &mut Resolver<'_>,
) -> Option<BTreeMap<String, Variable>> {
    let variables = environment::variables(property(function, "Environment"), resolver).ok()?;
    let described = variables.into_iter().filter_map(|(name, value)| match resolver.text(&value) {
        Ok(text) => Some((name, Variable::Set(text?.into()))),
        Err(_) => Some((name, Variable::Keep { fallback: None })),
    });
    Some(described.collect())
}

fn own_tags(
    path: &str,
    function: &Resource,
    resolver: &mut Resolver<'_>,
) -> BTreeMap<String, String> {
    let all = tags::by_key(property(function, "Tags"), resolver).unwrap_or_default();
    all.into_iter()
        .filter_map(|(key, value)| {
            let value = resolver.text(&value).ok()?.unwrap_or_default();
            (!tags::is_reserved(&key, path, resolver).ok()?).then_some((key, value))
        })
        .collect()
}

fn aliases(function: &str, function_name: &str, resolver: &mut Resolver<'_>) -> Vec<AliasMove> {
    let aliases = resolver.model.effective.members(function, ALIAS);
    aliases
        .filter_map(|(path, resource)| {
            if alias::has_weights(resource) || !is_certain(path, resource, resolver) {
                return None;
            }
            let name = resolver.text(property(resource, "Name"));
            let to = alias::existing_version(property(resource, "FunctionVersion"), resolver);
            Some(AliasMove {
                path: path.into(),
                function: function.into(),
                function_name: function_name.to_owned(),
                name: name.ok()??,
                to: to.ok()?,
            })
        })
        .collect()
}
