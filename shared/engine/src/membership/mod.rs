//! A stack's or function's part in its app's rollout. It reads the app's instruction, and carries
//! that out by a deployment of its own, under its own lease and policy.

mod begin;
mod standing;
mod take_back;

use std::borrow::Cow;

use hotdrop_protocol::{
    ErrorCode, Target,
    report::{Failure, State},
};
use hotdrop_store::{
    app::{Answer, Duty, Rollout, Step},
    deployment::{Gate, Phase},
    state::TargetState,
    transition::Event,
};

pub use self::standing::{
    Standing, duty, has_deployment, in_rollout, is_held_by_freeze, question, report, standing,
};
use crate::{
    Error, Result,
    actions::{self, Act},
    context::{Reader, Writer},
    deployment,
    flow::Flow,
};

/// An app's request that a member take a turn.
#[derive(Clone, Copy)]
pub struct Invitation<'a> {
    /// The app's own turn, which waits for the member's.
    pub app: &'a Writer<'a>,
    /// As the app's journal has it.
    pub rollout: &'a Rollout,
}

/// What the app would want to hear of, if a turn of the member's own changes it.
pub fn news(state: &TargetState) -> Option<(Standing, Option<State>, bool)> {
    let standing = standing(state, state.membership.as_ref()?);
    Some((standing, report(state).map(|report| report.state), state.blocked.is_some()))
}

/// Does what the app has asked for since the last turn. The target joins the inviting app only if
/// `may_join` says so.
pub async fn follow(
    cx: &Reader<'_>,
    state: &mut TargetState,
    invitation: Option<Invitation<'_>>,
    may_join: bool,
) -> Result<Flow> {
    let invited_by = invitation.filter(|_| may_join).map(|invitation| invitation.app.target);
    let Some(app) = state.membership.as_ref().map(|it| &it.app).or(invited_by).cloned() else {
        return Ok(Flow::Rest);
    };
    let rollout = match rollout_of(cx, &app, invitation).await {
        Ok(rollout) => rollout,
        Err(error) if error.is_retryable() => return Err(error),
        // The app is shown as blocked. The member can still be rolled back.
        Err(_) => return Ok(Flow::Rest),
    };
    let listed = rollout.as_deref().and_then(|it| Some((it, it.member(cx.target)?)));
    let mut flow = Flow::Rest;
    while let Some(duty) = duty(cx.target, state, &app, rollout.as_deref()) {
        match (duty, listed) {
            (Duty::Leave, _) | (_, None) => leave(cx, state).await?,
            (Duty::Join, _) if invited_by.is_none() => break,
            (Duty::Join, Some((rollout, member))) => {
                state.membership = Box::pin(begin::join(cx, state, &app, rollout, member)).await?;
                if state.membership.is_none() {
                    break;
                }
            }
            (Duty::Begin, Some((rollout, member))) => {
                let begun = Box::pin(begin::deploy(cx, state, rollout, member)).await;
                let step = step_or(cx, begun.map(Step::Begun), Step::Refused)?;
                set_step(state, step);
            }
            (Duty::Resume, _) => break,
            (Duty::OpenGate, _) => open_gate(cx, state)?,
            (Duty::TakeAnswer, Some((_, member))) => {
                take_answer(cx, state, member.answer.as_ref()).await?;
            }
            (Duty::Stop, Some((rollout, _))) => {
                let step = take_back::stop(cx, state, taken_back(&app, rollout)).await?;
                set_step(state, step);
            }
            (Duty::GoBack, Some((rollout, _))) => {
                let cause = taken_back(&app, rollout);
                let step = Box::pin(take_back::go_back(cx, state, rollout, cause)).await;
                let step = step_or(cx, step, Step::Stranded)?;
                set_step(state, step);
            }
        }
        flow = Flow::Again;
    }
    Ok(flow)
}

/// The rollout must be no older than the member's state. The invitation's copy is, as long as the
/// app's worker still holds its lease, since nobody else can then have written the app's state.
async fn rollout_of<'a>(
    cx: &Reader<'_>,
    app: &Target,
    invitation: Option<Invitation<'a>>,
) -> Result<Option<Cow<'a, Rollout>>> {
    if let Some(invitation) = invitation.filter(|invitation| invitation.app.target == app)
        && invitation.app.hold_lease().await.is_ok()
    {
        return Ok(Some(Cow::Borrowed(invitation.rollout)));
    }
    let stored = cx.store.state(app).await?.and_then(|found| found.app.rollout);
    Ok(stored.map(|rollout| Cow::Owned(*rollout)))
}

/// An error that will not pass is the member's answer to the app.
fn step_or(cx: &Reader<'_>, step: Result<Step>, failed: fn(Failure) -> Step) -> Result<Step> {
    step.or_else(|error| cx.failure_unless_retryable(error).map(failed))
}

fn set_step(state: &mut TargetState, step: Step) {
    if let Some(membership) = &mut state.membership {
        membership.step = step;
    }
}

fn taken_back(app: &Target, rollout: &Rollout) -> Failure {
    let id = &rollout.report.deployment;
    let message = format!("{app} is rolling back its deployment {id}");
    Failure::new(ErrorCode::AppTakenBack, message)
}

async fn leave(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let is_gated = standing::running(state).is_some_and(|one| one.gate != Gate::Open);
    // Only an app whose state was lost leaves a member at its gate, which would then never open.
    if let Some(gated) = state.activity.deployment_mut().filter(|_| is_gated) {
        let message = "its app has lost track of the release; drop it again";
        let failure = Failure::new(ErrorCode::Superseded, message);
        deployment::stop(cx, &mut state.record, gated, State::Superseded, failure).await?;
    }
    state.membership = None;
    state.forget_held_drops();
    Ok(())
}

fn open_gate(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let Some(gated) = state.activity.deployment_mut() else { return Ok(()) };
    gated.gate = Gate::Open;
    if let Phase::Swapping(mut run) = gated.phase().clone() {
        if run.is_resting() {
            // The stage's time limit must not count the wait.
            run.enter(run.stage, cx.now());
        }
        run.holds_exposure = false;
        gated.apply(Event::Swap(run))?;
    }
    Ok(())
}

async fn take_answer(
    cx: &Reader<'_>,
    state: &mut TargetState,
    answer: Option<&Answer>,
) -> Result<()> {
    let asking = standing::running(state).map(|one| one.id.clone());
    let (deployment, answer) =
        asking.zip(answer).ok_or(Error::Inconsistent("an answer has no question"))?;
    let act = if answer.approves {
        Act::Approve { deployment, plan: None }
    } else {
        Act::Reject { deployment }
    };
    let by = answer.by.clone().unwrap_or_default();
    Box::pin(actions::carry_out(cx, state, &act, &by, false)).await.map(drop)
}
