//! The stack tells the truth again.

use std::collections::BTreeSet;

use hotdrop_protocol::report::Status;

use super::{Intent, Ledger, Verdict, ensure, live};
use crate::{
    app::STACK,
    model::{
        World,
        cloudformation::template::{ALIAS, VERSION, text},
    },
    script::upload_artifacts,
};

pub fn change_sets_are_tidy(world: &World) -> Verdict {
    let mut seen = BTreeSet::new();
    for name in &world.cloudformation.executed {
        ensure!(seen.insert(name), "the change set {name} was executed twice");
    }
    for (name, set) in world.cloudformation.stacks.values().flat_map(|stack| &stack.change_sets) {
        ensure!(set.was_executed(), "the change set {name} is left");
    }
    Ok(())
}

pub fn tells_the_truth(world: &World, status: &Status, ledger: &Ledger) -> Verdict {
    if !status.settled {
        let may_fail = ledger.updates_failed || ledger.kept_data;
        let excused = ledger.never_settles || (may_fail && status.settle_error.is_some());
        ensure!(excused, "it never settled: {:?}", status.settle_error);
        return Ok(());
    }
    ensure!(status.settle_error.is_none(), "it has settled, but says {:?}", status.settle_error);
    describes_what_runs(world).map_err(|why| format!("of the settled template, {why}"))?;
    for app in &ledger.earlier_apps {
        let mut world = world.clone();
        (world.cloudformation.failing_updates, world.cloudformation.failing_rollbacks) = (0, 0);
        upload_artifacts(&mut world, app);
        let events_before = world.cloudformation.find(STACK).unwrap().events.len();
        world.deploy_by_hand(STACK, app.definition()).map_err(|error| error.message)?;
        world.run_out();
        let events = &world.cloudformation.find(STACK).unwrap().events[events_before..];
        if let Some(failed) = events.iter().find(|event| event.status.ends_with("ATE_FAILED")) {
            return Err(format!("a plain deploy of an earlier template fails: {failed:?}"));
        }
        describes_what_runs(&world).map_err(|why| format!("after a plain deploy, {why}"))?;
    }
    Ok(())
}

fn describes_what_runs(world: &World) -> Verdict {
    let stack = world.cloudformation.find(STACK).unwrap();
    let intent = Intent::new((*stack.definition).clone());
    live::runs_exactly(world, &intent)?;
    live::has_its_resources(world, &intent)?;
    for (id, resource) in &stack.resources {
        let (arn, qualifier) = (&resource.physical_id, resource.qualifier());
        if resource.kind == VERSION {
            ensure!(world.lambda.get(arn, Some(qualifier)).is_some(), "{id} has been deleted");
        } else if resource.kind == ALIAS {
            let on = &world.lambda.alias(arn, qualifier).unwrap().routing.version;
            let declared = &resource.properties["FunctionVersion"];
            let function = world.lambda.function(arn).unwrap();
            let content =
                |number| function.version(number).map(|v| world.lambda.behaviour(&v.content));
            // Someone else's update makes its Version from hotswapped code, which must not serve.
            let misfrozen = content(text(declared)) != content(on);
            // Such an update also replaces a sealed layer, and the Version keeps the former ARN.
            let layers = function.version(text(declared)).map(|v| &v.content.settings["Layers"]);
            let has_former_layer = layers != Some(&function.latest.settings["Layers"]);
            ensure!(
                declared == on || misfrozen || has_former_layer,
                "{id} is on version {on}, not {declared}"
            );
        }
    }
    Ok(())
}
