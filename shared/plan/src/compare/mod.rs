//! Compares two releases and chooses the route.

pub(crate) mod deferred;
pub(crate) mod details;
mod differences;
mod draft;
mod macros;
pub(crate) mod order;
mod outputs;
mod partial;
mod stack_policy;
mod stacks;
mod warnings;

use std::collections::BTreeSet;

pub(crate) use differences::{Differences, Modified};
pub(crate) use draft::Draft;
use hotdrop_evaluate::Resource;
use hotdrop_protocol::{
    plan::{Action, Change, Detail, Location, PlanReport, Route},
    report::Failure,
};
pub use outputs::deferred_output;
pub use partial::partial_swap;
pub(crate) use stacks::parameter_differs;

use crate::{Facts, Model, Outcome, Reason, Swap, path, resources::api};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub report: PlanReport,
    /// Empty unless the route is a hotswap.
    pub swap: Swap,
}

impl Plan {
    /// Why the release must not be deployed by any route: a provider's `check` has failed.
    pub fn refusal(&self) -> Option<Failure> {
        let refused = self.report.changes.iter().filter_map(|change| {
            let is_refused = change.reason_code.as_deref() == Some(Reason::ProviderRefuses.code());
            let reason = change.reason.as_ref().filter(|_| is_refused)?;
            Some(format!("{}: {reason}", change.logical_id))
        });
        let message = refused.collect::<Vec<_>>().join("; ");
        (!message.is_empty())
            .then(|| Failure::new(hotdrop_protocol::ErrorCode::InvalidProperty, message))
    }
}

#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub old: &'a Model,
    pub new: &'a Model,
}

/// What it takes to get from `old` to `new`. With no `old`, the stack is to be created.
pub fn plan(old: Option<&Model>, new: &Model, facts: &Facts) -> Outcome<Plan> {
    let Some(old) = old else {
        return Outcome::Ready(Plan { report: creation(new), swap: Swap::default() });
    };
    let sides = Sides { old, new };
    let differences = Differences::between(sides);
    decide(sides, &differences, Some(facts))
}

/// The values in which one resource differs between two releases.
pub fn details_of(old: &Model, new: &Model, path: &str) -> Vec<Detail> {
    let differences = Differences::between(Sides { old, new });
    let modified = differences.modified.get(path);
    modified.map(|modified| details::of_resource(modified, &differences)).unwrap_or_default()
}

/// [`plan`] with no account: whatever could be looked up counts as known.
pub(crate) fn plan_offline(sides: Sides<'_>) -> PlanReport {
    match decide(sides, &Differences::between(sides), None) {
        Outcome::Ready(plan) => plan.report,
        Outcome::Needs(_) => unreachable!("without facts, no question is recorded"),
    }
}

fn decide<'a>(
    sides: Sides<'a>,
    differences: &'a Differences<'a>,
    facts: Option<&'a Facts>,
) -> Outcome<Plan> {
    let mut draft = Draft::new(sides, differences, facts);
    let deferred = deferred::resources(sides, differences);
    draft.redeployments = api::redeployments(sides, differences);
    draft.redeployments.retain(|one| one.new.is_none_or(|path| !deferred.contains(path)));
    let redeployed: BTreeSet<_> =
        draft.redeployments.iter().flat_map(|one| [one.old, one.new]).flatten().collect();
    let unless_deferred = |change: Change, reason, message| match &*change.logical_id {
        path if deferred.contains(path) => deferred_change(change),
        path if redeployed.contains(path) => change,
        _ => blocked(change, reason, message),
    };
    let mut changes = Vec::new();
    for (path, resource) in &sides.new.effective.resources {
        match differences.modified.get(path.as_str()) {
            Some(modified) if deferred.contains(modified.path) => {
                let names = modified.properties.iter().chain(&modified.attributes);
                changes.push(deferred_change(Change {
                    properties: names.cloned().collect(),
                    details: details::of_resource(modified, differences),
                    ..whole_resource(sides.new, path, resource, Action::Modify)
                }));
            }
            Some(modified) => changes.push(draft.judge(modified)),
            None if differences.added.contains(path.as_str()) => {
                let change = whole_resource(sides.new, path, resource, Action::Add);
                let message = "a new resource is not hotswapped";
                changes.push(unless_deferred(change, Reason::ResourceAdded, message));
            }
            None => {}
        }
    }
    for (path, resource) in &differences.removed {
        let change = whole_resource(sides.old, path, resource, Action::Remove);
        changes.push(unless_deferred(
            change,
            Reason::ResourceRemoved,
            "a removal is not hotswapped",
        ));
    }
    draft.redeploy(&mut changes);
    order::refuse_reversals(&mut changes, &draft.swap.resources, &sides.new.effective);
    changes.extend(stacks::changes(sides, differences, &draft.resolver));
    if route(&changes) != Route::ChangeSet {
        stack_policy::enforce(&mut changes, differences, &mut draft.resolver);
    }

    let route = route(&changes);
    changes.iter_mut().for_each(|change| change.deferred &= route != Route::ChangeSet);
    let mut report = PlanReport::new(route, changes);
    report.warnings = warnings::collect(sides, differences, route, facts.is_some());
    if route == Route::Hotswap {
        report.warnings.extend(warnings::of_resources(differences, &report.changes));
    }
    if facts.is_none() {
        report.warnings.extend(outputs::unchecked_exports(sides.new, &report.changes));
    }
    // A change set needs no more facts, since no answer could lift a blocker. But a provider's
    // answer may still refuse the release, or report a replacement.
    let is_decided = route == Route::ChangeSet && !draft.awaits_provider;
    let (swap, resolver) = draft.finish();
    let mut swap = if route == Route::Hotswap { swap } else { Swap::default() };
    order::fill_after(&mut swap.resources, &sides.new.effective);
    let plan = Plan { report, swap };
    if is_decided { Outcome::Ready(plan) } else { resolver.outcome(plan) }
}

fn route(changes: &[Change]) -> Route {
    let route_of =
        |change: &Change| if change.hotswappable { Route::Hotswap } else { Route::ChangeSet };
    changes.iter().filter(|change| !change.deferred).map(route_of).max().unwrap_or(Route::Noop)
}

fn creation(new: &Model) -> PlanReport {
    let changes = new.effective.resources.iter().map(|(path, resource)| {
        let change = whole_resource(new, path, resource, Action::Add);
        blocked(change, Reason::NewStack, "the stack does not exist yet")
    });
    let warnings = warnings::duplicate_keys(new);
    PlanReport { warnings, ..PlanReport::new(Route::ChangeSet, changes.collect()) }
}

/// A change that nothing blocks so far.
fn change(
    logical_id: &str,
    resource_type: &str,
    action: Action,
    location: Option<Location>,
) -> Change {
    Change {
        logical_id: logical_id.into(),
        resource_type: resource_type.to_owned(),
        action,
        properties: Vec::new(),
        hotswappable: true,
        deferred: false,
        reason: None,
        reason_code: None,
        location,
        details: Vec::new(),
        diff: None,
    }
}

fn whole_resource(model: &Model, path: &str, resource: &Resource, action: Action) -> Change {
    // What SAM generates beside a function has no type in the user's file.
    let declared = resource.sam.as_ref().filter(|sam| sam.logical_id == path::logical_id(path));
    let resource_type = declared.map_or(&resource.resource_type, |sam| &sam.resource_type);
    change(path, resource_type, action, model.effective.location(path, resource.at))
}

fn deferred_change(change: Change) -> Change {
    Change { deferred: true, ..change }
}

fn blocked(change: Change, reason: Reason, message: impl Into<String>) -> Change {
    Change {
        hotswappable: false,
        deferred: false,
        reason: Some(message.into()),
        reason_code: Some(reason.code().to_owned()),
        ..change
    }
}
