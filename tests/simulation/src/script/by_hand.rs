//! What people do in the console. `None` means that AWS turned them away, which ends the attempt.

use hotdrop_cloud::{functions::Routing, objects::Condition};
use hotdrop_protocol::{Target, function::Setting, release::ObjectRef};
use hotdrop_store::Store;

use super::uploads::prepare;
use crate::{
    app::{ALIAS_NAME, App, Flow, Packaging},
    checks::{physical_ids, stack_name},
    model::{
        STATE_BUCKET, World,
        build::{Build, Package},
        lambda::Mover,
        s3,
    },
};

/// What an edit in the console makes of a function's code, a state machine and a flag.
pub const EDITED_BUILD: Build = Build::healthy(9998);
const EDITED_FLOW: Flow = Flow { revision: 9998, in_file: false };
const EDITED_VALUE: &str = "edited";

/// As another tool would: CloudFormation for a stack, and direct calls for a new function.
pub fn deploy(world: &mut World, target: &Target, app: &App) -> Option<()> {
    prepare(world, target, app);
    let definition = app.definition(target);
    let Target::Function(name) = target else {
        return world.deploy_by_hand(stack_name(target), definition).ok();
    };
    let properties = definition.properties(hotdrop_protocol::drop_key::FUNCTION, &|_, _| None);
    let settings = crate::model::cloudformation::template::settings(name, &properties);
    let role = Setting::Role(format!("arn:aws:iam::{}:role/app", crate::model::ACCOUNT));
    let settings: Vec<_> = settings.into_values().chain([role]).collect();
    let package = package(world, app.api.build, app.api.packaging == Packaging::Image)?;
    world.begin_function(name, package, &settings).ok()?;
    world.await_update(name).ok()?;
    serve_latest(world, name)
}

pub fn delete(world: &mut World, target: &Target) -> Option<()> {
    match target {
        Target::Function(name) => world.delete_function(name).ok(),
        _ => world.delete_stack(stack_name(target), "by-hand").ok(),
    }
}

/// Answers the function's name.
pub fn edit_code(world: &mut World, target: &Target, path: &str, build: Build) -> Option<String> {
    let name = physical_ids(world, target).remove(path)?;
    let is_image = world.lambda.function(&name).ok()?.latest.package.image.is_some();
    let package = package(world, build, is_image)?;
    world.update_code(&name, package, None).ok()?;
    world.await_update(&name).ok()?;
    Some(name)
}

pub fn tamper(world: &mut World, target: &Target, path: &str) -> Option<()> {
    let name = edit_code(world, target, path, Build::healthy(9999))?;
    world.update_settings(&name, &[Setting::MemorySize(999)], None).ok()?;
    world.await_update(&name).ok()?;
    world.change_tags(&name, &Default::default(), &["key1".into()]).ok()?;
    serve_latest(world, &name)
}

/// Edits each state machine and each flag.
pub fn edit_resources(world: &mut World) {
    for arn in world.state_machines.clone().keys() {
        world.update_state_machine(arn, &EDITED_FLOW.definition(), Mover::Person).unwrap();
    }
    world.flags.values_mut().for_each(|value| *value = EDITED_VALUE.into());
}

pub fn state_object(target: &Target) -> ObjectRef {
    s3::current(STATE_BUCKET, &format!("{}state.json", Store::prefix(target)))
}

/// Answers the object's version, whose deletion undoes the damage.
pub fn damage_state(world: &mut World, target: &Target) -> ObjectRef {
    let (object, body) = (state_object(target), "{\"format\": 1, \"cont".into());
    let written = world.put_object(&object.bucket, &object.key, body, Condition::Always);
    ObjectRef { version: written.unwrap().version, ..object }
}

fn package(world: &mut World, build: Build, is_image: bool) -> Option<Package> {
    if !is_image {
        return Package::of_zip(build.zip());
    }
    world.registry.push("console", build);
    world.registry.pull("console")
}

fn serve_latest(world: &mut World, name: &str) -> Option<()> {
    let version = world.publish_version(name, None, None).ok()?.to_string();
    world.point_alias(name, ALIAS_NAME, &Routing::all_to(&version), Mover::Person).ok()
}
