//! Takes over a stack that another tool made.

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::Input;
use hotdrop_protocol::ErrorCode;
use hotdrop_store::record::{Record, StackRecord};
use hotdrop_waiters::stack::StackCondition;

use crate::{Error, Result, context::Reader, divergence, installation, loaded::Loaded, releases};

pub const DEPLOYER_OUTPUTS: [&str; 3] = ["DropBucket", "StateBucket", "InvokeFunction"];

/// Whether this is one of the two stacks of a deployer, under whatever name.
pub fn is_deployer(stack: &Stack) -> bool {
    DEPLOYER_OUTPUTS.iter().all(|output| stack.outputs.contains_key(*output))
        || stack.outputs.contains_key("SelfDeployRole")
}

/// A stack that does not exist yet is ours to make.
pub async fn require_managed_stack(cx: &Reader<'_>, record: &Record) -> Result<()> {
    let Some(stack) = deployable_stack(cx).await? else { return Ok(()) };
    if releases::is_managed(record, &stack) {
        return Ok(());
    }
    Err(Error::refused(
        ErrorCode::NotAdopted,
        format!(
            "the stack {name} exists, and hotdrop has not taken it over; run `hotdrop import {target}` \
             (or set `adopt: true` in the policy), then drop it again",
            name = stack.name,
            target = cx.target.name()
        ),
    ))
}

async fn deployable_stack(cx: &Reader<'_>) -> Result<Option<Stack>> {
    let (stack, name) = (cx.stack().await?, cx.stack_name());
    let deployer = &cx.installation.name;
    let is_reserved = name == deployer
        || name == installation::self_role_stack(deployer)
        || stack.as_ref().is_some_and(is_deployer);
    if is_reserved && !cx.rules.is_installed {
        let message = format!(
            "{name} is a deployer's own stack; change it by `hotdrop install`, or as the target `self`"
        );
        return Err(Error::refused(ErrorCode::ForbiddenTarget, message));
    }
    if stack.as_ref().is_some_and(|stack| stack.is_nested) {
        let message = format!("{name} is a nested stack; deploy it through its root stack");
        return Err(Error::refused(ErrorCode::ForbiddenTarget, message));
    }
    Ok(stack)
}

/// Changes nothing if it fails, or if the stack is ours already.
pub async fn adopt(cx: &Reader<'_>, record: &mut Record) -> Result<()> {
    let name = cx.stack_name();
    let stack = deployable_stack(cx).await?;
    let stack = stack.ok_or_else(|| {
        Error::refused(ErrorCode::NotFound, format!("there is no stack named {name}"))
    })?;
    if releases::is_managed(record, &stack) {
        return Ok(());
    }
    let before = record.clone();
    record.forget();
    let adopted = record_stack(cx, record, &stack).await;
    if adopted.is_err() {
        *record = before;
    }
    adopted
}

async fn record_stack(cx: &Reader<'_>, record: &mut Record, stack: &Stack) -> Result<()> {
    match StackCondition::of(&stack.status) {
        StackCondition::Busy => {
            let message = format!(
                "the stack {} is {}; try again when that has ended",
                stack.name, stack.status
            );
            Err(Error::refused(ErrorCode::StackBusy, message))
        }
        StackCondition::Shell | StackCondition::NeverCreated => {
            record.stack = Some(StackRecord { id: stack.id.clone(), ..StackRecord::default() });
            Ok(())
        }
        _ => {
            let template = divergence::survey(cx, record, stack).await?;
            record.stack.iter_mut().for_each(|recorded| recorded.is_shared = true);
            let release = releases::read_release(cx, record, stack, template, None).await?;
            let release = without_unproven_code(cx, record, release).await?;
            let release = releases::register(cx, record, release);
            divergence::record_operation(cx, record, None, Some(release), BTreeSet::new())
                .await
                .map(drop)
        }
    }
}

/// Forgets the artifacts that are not what runs, so that none is ever "restored" over it.
async fn without_unproven_code(cx: &Reader<'_>, record: &Record, loaded: Loaded) -> Result<Loaded> {
    let functions = loaded.functions().filter(|(_, slot)| slot.named.is_some());
    let running = releases::read_functions(
        cx,
        record,
        &loaded,
        functions.map(|(path, _)| path.clone()).collect(),
    )
    .await?;
    let mut release = loaded.release.clone();
    for (path, function) in running {
        let Some(slot) = loaded.slots.get(&path) else { continue };
        let expected = slot.code.as_ref().and_then(|code| code.sha256.as_ref());
        match &slot.named {
            _ if expected == Some(&function.code_sha256) => {}
            Some(Input::Object(object)) => {
                release.inputs.objects.insert(object.to_string(), None);
            }
            Some(Input::Image(uri)) => {
                release.inputs.images.insert(uri.clone(), None);
            }
            _ => {}
        }
    }
    releases::evaluate(cx, record, release)
}
