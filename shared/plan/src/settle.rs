//! What a settle may do: write down what has been hotswapped or deferred, and nothing else.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Resource, SAM_HASH_LENGTH, Value};
use hotdrop_protocol::{ResourcePath, plan::Action};

use crate::{
    Model,
    compare::{Differences, Modified, Sides, deferred, parameter_differs},
    holds_data,
    model::{Tree, property},
    path, references,
    resources::{
        NESTED_STACK, VERSION,
        api::{self, DEPLOYMENT, Redeployment, STAGE},
        in_place::row_of,
        is_published, kind_of, task_definition,
    },
};

/// What happens to one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub path: ResourcePath,
    pub resource_type: String,
    pub action: Action,
}

impl Effect {
    pub fn loses_data(&self) -> bool {
        matches!(self.action, Action::Remove | Action::Replace) && holds_data(&self.resource_type)
    }
}

/// An entry in CloudFormation's list of changes.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its action is `Replace` for "may replace" too.
    pub effect: Effect,
    /// CloudFormation knows that a value differs. Otherwise only `Metadata` does, or the resource
    /// refers to something that is updated.
    pub has_new_value: bool,
    pub replaces_for_certain: bool,
}

/// All that differs between two releases, with what loses data first.
pub fn effects(old: &Model, new: &Model) -> Vec<Effect> {
    effects_of(&Differences::between(Sides { old, new }), new)
}

fn effects_of(differences: &Differences<'_>, new: &Model) -> Vec<Effect> {
    let effect = |path: &str, resource: &Resource, action| Effect {
        path: path.into(),
        resource_type: resource.resource_type.clone(),
        action,
    };
    let removed = differences.removed.iter().map(|(path, old)| effect(path, old, Action::Remove));
    let modified =
        differences.modified.values().map(|change| match change.is_replaced_for_certain() {
            true => effect(change.path, change.old, Action::Replace),
            false => effect(change.path, change.new, Action::Modify),
        });
    let added = differences
        .added
        .iter()
        .filter_map(|path| Some(effect(path, new.effective.resources.get(*path)?, Action::Add)));
    let mut effects: Vec<_> = removed.chain(modified).chain(added).collect();
    effects.sort_by_key(|effect| !effect.loses_data());
    effects
}

/// The settle that takes a stack from `recorded` to `live`.
pub struct Settle<'a> {
    sides: Sides<'a>,
    differences: Differences<'a>,
    deferred: BTreeSet<&'a str>,
    redeployments: Vec<Redeployment<'a>>,
}

impl<'a> Settle<'a> {
    pub fn new(recorded: &'a Model, live: &'a Model) -> Self {
        let sides = Sides { old: recorded, new: live };
        let differences = Differences::between(sides);
        let redeployments = api::redeployments(sides, &differences);
        Self {
            sides,
            deferred: deferred::resources(sides, &differences),
            redeployments,
            differences,
        }
    }

    /// Whether this is a Deployment whose snapshot a hotswap has already taken, or the stage that
    /// SAM generates for it.
    fn is_redeployed(&self, listed: &str) -> bool {
        self.redeployments.iter().any(|one| match one.new {
            Some(new) => listed == new || Some(listed) == one.old,
            None => {
                listed.starts_with(one.api)
                    && !self.sides.new.effective.resources.contains_key(listed)
            }
        })
    }

    /// An effect that the planner expects of the settle, although no hotswap has had it.
    pub fn planned_excess(&self) -> Option<Effect> {
        let mut effects = effects_of(&self.differences, self.sides.new).into_iter();
        effects.find(|effect| {
            let is_expected = effect.action == Action::Modify
                || is_published(&effect.resource_type)
                || self.deferred.contains(effect.path.as_str())
                || (effect.resource_type == DEPLOYMENT && self.is_redeployed(&effect.path));
            !is_expected
        })
    }

    /// Whether the two releases differ in the resource that CloudFormation calls `listed`.
    pub fn concerns(&self, listed: &str) -> bool {
        let Differences { added, removed, modified } = &self.differences;
        let is_within =
            |path: &str| path == listed || path::stacks_above(path).any(|it| it == listed);
        let removed = removed.iter().map(|(path, _)| path);
        added.iter().chain(removed).chain(modified.keys()).any(|path| is_within(path))
            || modified.values().any(|change| is_swapped_as(change, listed))
    }

    /// `nested`, or a stack inside it, if only CloudFormation can tell what becomes of that.
    pub fn opaque_stack_in(&self, nested: &str) -> Option<&'a str> {
        self.sides.new.opaque_stack_in(nested)
    }

    /// Whether this change of CloudFormation's only records what already runs.
    pub fn allows(&self, listed: &Listed) -> bool {
        let Effect { path, resource_type, action } = &listed.effect;
        let is_hotswapped =
            self.differences.modified.values().any(|change| is_swapped_as(change, path));
        let is_made_anew =
            is_published(resource_type) || resource_type == task_definition::TASK_DEFINITION;
        if is_hotswapped && is_made_anew {
            return true;
        }
        if self.deferred.contains(path.as_str()) && !listed.effect.loses_data() {
            return true;
        }
        let is_redeployment = match resource_type.as_str() {
            DEPLOYMENT => matches!(action, Action::Add | Action::Remove),
            STAGE => *action == Action::Modify,
            _ => false,
        };
        if is_redeployment && (self.always_deploys(path) || self.is_redeployed(path)) {
            return true;
        }
        if matches!(action, Action::Add | Action::Remove) {
            // SAM names a deployment after its API as the template spells it.
            return resource_type == DEPLOYMENT && self.is_respelled(path);
        }
        if resource_type == NESTED_STACK && *action == Action::Modify {
            return true;
        }
        // CloudFormation assumes that every attribute passed to a nested stack changes, so what it
        // lists there is a guess.
        let is_guess = self.is_passed_attributes(path::stack_of(path));
        if listed.replaces_for_certain && !is_guess {
            return false;
        }
        // A table or a queue that may be replaced, for whatever other reason, is not let through.
        let risks_data = listed.effect.loses_data() && row_of(resource_type).is_some();
        (is_hotswapped && !risks_data)
            || ((is_guess
                || !listed.has_new_value
                || self.is_respelled(path)
                || self.keeps_only_a_family(path))
                && (!listed.effect.loses_data() || self.is_known_unchanged(path)))
    }

    /// CloudFormation lists all that refers to a revised task definition, even if it drops the revision.
    fn keeps_only_a_family(&self, path: &str) -> bool {
        let modified = &self.differences.modified;
        let resource =
            self.sides.new.effective.resources.get(path).filter(|_| !modified.contains_key(path));
        let mut references =
            resource.iter().flat_map(|it| it.properties.values()).flat_map(|it| it.references());
        references.any(|to| modified.get(to.path.as_str()).is_some_and(task_definition::is_revised))
    }

    /// Whether SAM generates this resource, for an API that it deploys anew at every update.
    fn always_deploys(&self, path: &str) -> bool {
        let tree = &*self.sides.new.effective;
        let Some(stack) = tree.stacks.get(path::stack_of(path)) else { return false };
        let by_globals = stack.node.get_path(&["Globals", "Api", "AlwaysDeploy"]).is_some();
        let by_api = tree.resources.iter().any(|(api, resource)| {
            resource.resource_type == "AWS::Serverless::Api"
                && path.starts_with(api.as_str())
                && property(resource, "AlwaysDeploy").as_bool() == Some(true)
        });
        !tree.resources.contains_key(path) && (by_globals || by_api)
    }

    /// Whether the templates use other words for the resource, or give it other parameters,
    /// although the planner finds the same values.
    fn is_respelled(&self, path: &str) -> bool {
        let (old, new) = (&*self.sides.old.effective, &*self.sides.new.effective);
        let stack = path::stack_of(path);
        let Some((before, after)) = old.stacks.get(stack).zip(new.stacks.get(stack)) else {
            return false;
        };
        if self.differences.modified.contains_key(path) || new.macro_over(path).is_some() {
            return false;
        }
        let has_new_value = |name: &String| parameter_differs(before, after, name);
        match new.declaration(path) {
            Some(declaration) => {
                old.declaration(path) != Some(declaration)
                    || before.node.get("Globals") != after.node.get("Globals")
                    || references::names(declaration).iter().any(has_new_value)
            }
            // SAM or a loop has made it, from any part of the template.
            None => {
                let [before, after] =
                    [self.sides.old, self.sides.new].map(|model| model.unpinned.stacks.get(stack));
                before.map(|one| &one.node) != after.map(|one| &one.node)
            }
        }
    }

    /// Whether the planner sees all that goes into the resource, and all of it stays.
    fn is_known_unchanged(&self, path: &str) -> bool {
        let (model, tree) = (self.sides.new, &*self.sides.new.effective);
        let is_read_anew = |value: &Value| {
            let mentions = |service: &str| {
                value.any(&mut |part| part.as_str().is_some_and(|text| text.contains(service)))
            };
            // CloudFormation reads a secret again only for a resource that it updates anyway.
            let is_secret = (mentions("resolve:secretsmanager:")
                || mentions("resolve:ssm-secure:"))
                && !mentions("resolve:ssm:");
            (value.has_dynamic_reference() && !is_secret) || value.has_unread_input()
        };
        let is_plain = |resource: &Resource| !resource.properties.values().any(is_read_anew);
        !self.differences.modified.contains_key(path)
            && !tree.is_in_unread_stack(path)
            && !path::stacks_above(path).any(|stack| model.has_macro(stack))
            && !model.doubts_resource(path, None)
            && tree.resources.get(path).is_none_or(is_plain)
    }

    fn is_passed_attributes(&self, stack: &str) -> bool {
        let tree = &*self.sides.new.effective;
        let nested =
            [stack].into_iter().chain(path::stacks_above(stack)).filter(|one| !one.is_empty());
        nested.into_iter().any(|nested| !resources_passed_to(tree, nested).is_empty())
    }
}

impl Model {
    /// The function of the Version or Alias that CloudFormation calls `listed`.
    pub fn function_of_listed(&self, listed: &str) -> Option<&str> {
        let tree = &*self.effective;
        tree.function_of(listed).or_else(|| {
            let mut versions = tree.of_type(VERSION);
            let (path, _) = versions.find(|(path, one)| has_hashed_id(path, one, listed))?;
            tree.function_of(path)
        })
    }
}

/// The resources that a nested stack's `Parameters` name.
fn resources_passed_to(tree: &Tree, nested: &str) -> BTreeSet<String> {
    let parameters =
        tree.declaration(nested).and_then(|one| one.get_path(&["Properties", "Parameters"]));
    let parent = tree.stacks.get(path::stack_of(nested));
    let mut names = parameters.map(references::names).unwrap_or_default();
    names.retain(|name| {
        !name.starts_with("AWS::")
            && parent.is_some_and(|parent| !parent.parameters.contains_key(name))
    });
    names
}

/// Whether a hotswap can have made this change, to the resource that CloudFormation calls `listed`.
fn is_swapped_as(change: &Modified<'_>, listed: &str) -> bool {
    kind_of(change.new).covers(change)
        && (listed == change.path
            || listed == change.old_path
            || has_hashed_id(change.path, change.new, listed))
}

/// Whether `listed` can be the logical id that SAM gives this resource.
fn has_hashed_id(path: &str, resource: &Resource, listed: &str) -> bool {
    let prefix = resource.sam.as_ref().and_then(|sam| sam.hashed_id_prefix.as_deref());
    let hash = prefix.and_then(|prefix| {
        listed.strip_prefix(path::join(path::stack_of(path), path::logical_id(prefix)).as_str())
    });
    hash.is_some_and(|hash| {
        hash.len() == SAM_HASH_LENGTH && hash.bytes().all(|b| b.is_ascii_hexdigit())
    })
}
