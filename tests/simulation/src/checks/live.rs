//! All or nothing: what runs now, and what callers have met on the way.

use hotdrop_cloud::functions::Provisioning;

use super::{Intent, Ledger, Verdict, ensure};
use crate::{
    app::{ALIAS_NAME, STACK},
    model::{
        World,
        lambda::{Behaviour, Mover, Served},
    },
};

pub fn runs_exactly(world: &World, intent: &Intent) -> Verdict {
    let stack = world.cloudformation.find(STACK).ok_or("the stack is gone")?;
    ensure!(stack.takes_updates(), "the stack is {}", stack.status);
    for (id, wanted) in intent.functions(world) {
        let function = stack.resolve(&id, None).and_then(|name| world.lambda.functions.get(&name));
        let function = function.ok_or(format!("{id} is missing"))?;
        same(&id, &world.lambda.behaviour(&function.latest), &wanted.behaviour)?;
        for (property, setting) in &wanted.own_settings {
            let found = &function.latest.settings[property];
            ensure!(found == setting, "{id} has {found:?}, not {setting:?}");
        }
        let mut tags = function.tags.clone();
        tags.retain(|key, _| !key.starts_with("aws:"));
        ensure!(tags == wanted.tags, "{id} has the tags {tags:?}, not {:?}", wanted.tags);

        let alias = function.aliases.get(ALIAS_NAME).ok_or(format!("{id} has no alias"))?;
        ensure!(alias.routing.extra.is_none(), "{id}'s alias has weights: {:?}", alias.routing);
        let provisioned = matches!(alias.provisioning, Provisioning::None | Provisioning::Ready);
        ensure!(provisioned, "{id}'s alias is not provisioned: {:?}", alias.provisioning);
        let served =
            world.lambda.behaviour(&function.version(&alias.routing.version).unwrap().content);
        same(&format!("{id}'s alias"), &served, &wanted.behaviour)?;
        ensure!(is_healthy(&served), "{id} is left on a broken build, {:?}", served.build);
    }
    Ok(())
}

pub fn has_its_resources(world: &World, intent: &Intent) -> Verdict {
    let stack = world.cloudformation.find(STACK).ok_or("the stack is gone")?;
    let others = |id: &&String| !id.contains("Version");
    let mut declared: Vec<_> =
        intent.definition.resources().map(|(id, _)| id).filter(others).collect();
    let existing: Vec<_> = stack.resources.keys().filter(others).collect();
    declared.sort();
    ensure!(existing == declared, "the stack has {existing:?}, not {declared:?}");
    Ok(())
}

/// Other people, and CloudFormation at their request, are free to serve anything.
pub fn aliases_served_only_releases(world: &World, ledger: &Ledger) -> Verdict {
    let stored = world.s3.written.iter().rev().filter(|stored| stored.key.contains("/releases/"));
    let mut unread = stored.map(|stored| Intent::of_stored(world, stored).functions(world));
    let mut releases = Vec::new();
    let mut is_in_a_release = |behaviour: &Behaviour| {
        while !releases.contains(behaviour) {
            let Some(functions) = unread.next() else { return false };
            releases.extend(functions.into_values().map(|wanted| wanted.behaviour));
        }
        true
    };
    for served in &world.lambda.served[ledger.served_checked..] {
        let Served { function, at, behaviour, .. } = served;
        let build = behaviour.build;
        match &served.mover {
            // After a change set the probes run last, so only direct moves promise health.
            Mover::Deployer => {
                ensure!(is_healthy(behaviour), "{function} served {build:?} at {at:?}")
            }
            Mover::Stack(token) if token.starts_with("hotdrop-settle") => {
                if let Some(before) = &served.before
                    && is_in_a_release(before)
                {
                    let what = format!("at {at:?} a settle changed what is served: {function}");
                    same(&what, behaviour, before)?;
                }
            }
            Mover::Stack(token) if token.starts_with("hotdrop-") => {}
            Mover::Stack(_) | Mover::StackRollback | Mover::Person => continue,
        }
        // A function that is gone can no longer be told by its name.
        let known = !world.lambda.functions.contains_key(function) || is_in_a_release(behaviour);
        ensure!(known, "at {at:?} {function} served {build:?} as no release has it");
    }
    Ok(())
}

pub fn versions_outlasted_their_callers(world: &World) -> Verdict {
    for (version, after) in &world.lambda.deleted_after {
        ensure!(after.as_secs() >= 600, "{version} was deleted {after:?} after it last served");
    }
    Ok(())
}

fn is_healthy(behaviour: &Behaviour) -> bool {
    behaviour.layers.iter().chain([&behaviour.build]).all(|build| build.passes_probes())
}

pub fn same(what: &str, found: &Behaviour, wanted: &Behaviour) -> Verdict {
    ensure!(found.build == wanted.build, "{what} runs {:?}, not {:?}", found.build, wanted.build);
    ensure!(
        found.layers == wanted.layers,
        "{what} has {:?}, not {:?}",
        found.layers,
        wanted.layers
    );
    for (property, setting) in &wanted.settings {
        let found = &found.settings[property];
        ensure!(found == setting, "{what} has {found:?}, not {setting:?}");
    }
    Ok(())
}
