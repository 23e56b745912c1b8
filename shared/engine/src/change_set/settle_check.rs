//! Refuses a settle that would do more than write down what already runs.

use hotdrop_plan::DesiredFunction;
use hotdrop_plan::{Effect, Settle};
use hotdrop_protocol::{ErrorCode, plan::Action, report::Failure};
use hotdrop_store::record::Record;

use super::{
    held_versions::refuse_held_versions,
    listing::{StackList, listed},
};
use crate::{
    Error, Result,
    context::Reader,
    drift,
    loaded::Loaded,
    releases::{self, Sources},
};

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Add => "add",
        Action::Remove => "remove",
        Action::Replace => "replace",
        _ => "change",
    }
}

/// `why` follows the resource's name.
pub fn settle_refusal(effect: &Effect, why: &str) -> Failure {
    let (code, data) = match effect.loses_data() {
        true => (ErrorCode::SettleDestructive, ", which holds data"),
        false => (ErrorCode::SettleRefused, ""),
    };
    let (verb, path) = (verb(effect.action), &effect.path);
    let message = format!(
        "the settle would {verb} {path}{data}, {why}; to make that change, push the template \
         again, which starts a normal deployment"
    );
    Failure::new(code, message)
}

const NOT_SWAPPED: &str = "although no hotswap made that change";

/// Checks the settle with the planner alone, which works before there is a change set.
pub async fn check_planned_settle(cx: &Reader<'_>, record: &Record, live: &Loaded) -> Result<()> {
    let Some(recorded) = releases::load_recorded(cx, record).await? else { return Ok(()) };
    if let Some(refusal) = record.unsettled.as_ref().and_then(|one| one.refusal.clone()) {
        return Err(refusal.into());
    }
    if let Some(effect) = Settle::new(&recorded.model, &live.model).planned_excess() {
        return Err(settle_refusal(&effect, NOT_SWAPPED).into());
    }
    let unsettled = record.unsettled.iter();
    let mut moved_on = unsettled.flat_map(|unsettled| &unsettled.past_their_version);
    if let Some(path) = moved_on.find(|path| live.versions_since(&recorded, path).next().is_some())
    {
        let message = format!(
            "the settle would change what the aliases of {path} serve, since the function has \
             changed after its Version was published; to make that change, push the template \
             again, which starts a normal deployment"
        );
        return Err(Error::refused(ErrorCode::SettleRefused, message));
    }
    let Some(fresh) = with_todays_values(cx, record, live).await? else { return Ok(()) };
    let why = "because an SSM parameter or another stack's output has a new value";
    let effects = hotdrop_plan::effects(&live.model, &fresh.model);
    effects.first().map_or(Ok(()), |effect| Err(settle_refusal(effect, why).into()))
}

pub async fn check_settle(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
    list: &StackList,
) -> Result<()> {
    // CloudFormation has only now read the values, which may have changed since the last look.
    check_planned_settle(cx, record, live).await?;
    let Some(recorded) = releases::load_recorded(cx, record).await? else { return Ok(()) };
    let settle = Settle::new(&recorded.model, &live.model);
    let excess = list.changes.iter().map(listed).filter(|listed| !settle.allows(listed));
    if let Some(listed) = excess.min_by_key(|listed| !listed.effect.loses_data()) {
        return Err(settle_refusal(&listed.effect, NOT_SWAPPED).into());
    }
    if let Some(stack) = list.unseen.iter().find_map(|stack| settle.opaque_stack_in(stack)) {
        let message = format!(
            "neither hotdrop nor CloudFormation can tell what the settle would do inside the \
             nested stack {stack}; push the template again, which starts a normal deployment"
        );
        return Err(Error::refused(ErrorCode::SettleRefused, message));
    }
    let functions = releases::describe(cx, record, live).await?;
    refuse_moved_aliases(cx, record, &functions, live, &recorded).await?;
    refuse_held_versions(cx, record, &functions, live, &recorded).await
}

/// Evaluates the release with today's SSM parameters and stack outputs. Returns `None` if none has
/// changed.
async fn with_todays_values(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
) -> Result<Option<Loaded>> {
    let then = &live.release.inputs;
    if then.ssm.is_empty() && then.stack_outputs.is_empty() {
        return Ok(None);
    }
    let mut release = live.release.clone();
    release.inputs.ssm.clear();
    release.inputs.stack_outputs.clear();
    let sources = Sources { base: Some(live), ..Sources::default() };
    let mut release = releases::with_inputs(cx, record, release, sources).await?.release;
    // A value that only one of the two could read is left to CloudFormation's list.
    let now = &mut release.inputs;
    for (values, earlier) in
        [(&mut now.ssm, &then.ssm), (&mut now.stack_outputs, &then.stack_outputs)]
    {
        for (name, value) in values {
            if let Some(earlier) = earlier.get(name).filter(|one| one.is_none() || value.is_none())
            {
                value.clone_from(earlier);
            }
        }
    }
    (release != live.release).then(|| releases::evaluate(cx, record, release)).transpose()
}

/// Refuses a settle that would take back someone's move of an alias. CloudFormation points each
/// alias at its new Version, wherever the alias is now.
async fn refuse_moved_aliases(
    cx: &Reader<'_>,
    record: &Record,
    functions: &[DesiredFunction],
    live: &Loaded,
    recorded: &Loaded,
) -> Result<()> {
    for function in functions {
        let renewed: Vec<_> = live.versions_since(recorded, &function.change.path).collect();
        for alias in &function.aliases {
            let follows = drift::version_behind(record, alias, live)
                .is_some_and(|(path, _)| renewed.contains(&path));
            if follows && drift::serves_other_content(cx, alias).await? {
                let message = format!(
                    "the settle would change what the alias {} of {} serves, which someone has \
                     moved; run `hotdrop drift --repair {}` to move it back, or deploy what it serves",
                    alias.name, alias.function, cx.target
                );
                return Err(Error::refused(ErrorCode::SettleRefused, message));
            }
        }
    }
    Ok(())
}
