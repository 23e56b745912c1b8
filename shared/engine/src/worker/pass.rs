//! The loop of one turn: ask `next` what to do, do it, and journal the result before doing more.

use std::{
    collections::BTreeSet,
    mem::{replace, take},
    time::Duration,
};

use futures::future::OptionFuture;
use hotdrop_protocol::{
    Target,
    command::Wake,
    report::{Blocked, Cause, Status},
};
use hotdrop_store::{
    Journal,
    activity::Activity,
    app::{Duty, Step},
    deployment::{Deployment, Phase},
    state::TargetState,
};
use tokio::{sync::watch, time::Instant};

use super::{
    errors::{blocked_by, explain_error},
    knock::{self, Listener},
    members,
    observe::Changes,
    order::Order,
    perform::perform,
    wake::Request,
};
use crate::{
    Error, Result,
    actions::{self, Act, Preparation},
    apps,
    context::Writer,
    deployer::Deployer,
    deployment,
    flow::Flow,
    follow::{self, ForeignChange},
    intake,
    membership::Invitation,
    next::{self, Observed, Role, Work},
    releases, settle, status,
};

/// A look at the stack that a slow write has held up for longer is taken again.
const FRESH_FOR: Duration = Duration::from_millis(500);

/// Who hears of each write of the journal.
pub struct Subscribers {
    pub statuses: watch::Sender<Option<Status>>,
    pub changes: Changes,
}

pub struct Pass<'a> {
    deployer: &'a Deployer,
    cx: &'a Writer<'a>,
    journal: &'a Journal,
    /// May be ahead of the journal: what is not saved is worked out again after a crash.
    state: TargetState,
    saved: TargetState,
    observed: Observed,
    request: Request<'a>,

    /// The schedule's wake-up, until drift has been checked.
    tick: Option<Wake>,
    subscribers: Subscribers,
    listener: Listener<'a>,
    /// A member reads its app's state once in a turn. The app gives it another for anything new.
    asked_app: Vec<Work>,
    /// The members that an app has given a turn, and what for.
    turns_given: BTreeSet<(Target, Duty)>,
}

/// How a pass has left its target.
pub struct Paused {
    pub state: TargetState,
    pub delay: Option<Duration>,
    pub changes: Changes,
}

impl<'a> Pass<'a> {
    pub fn new(
        deployer: &'a Deployer,
        cx: &'a Writer<'a>,
        journal: &'a Journal,
        state: TargetState,
        request: Request<'a>,
        subscribers: Subscribers,
    ) -> Self {
        let tick = request.tick().cloned();
        Self {
            deployer,
            cx,
            journal,
            saved: state.clone(),
            state,
            observed: Observed::default(),
            request,
            tick,
            subscribers,
            listener: Listener::new(journal),
            asked_app: Vec::new(),
            turns_given: BTreeSet::new(),
        }
    }

    /// `was_blocked` is what the last turn has left. It is lifted unless this pass meets it again.
    pub async fn run(
        mut self,
        policy: Result<()>,
        was_blocked: Option<&Blocked>,
    ) -> Result<Paused> {
        let order = self.request.order.filter(|order| !order.is_in(&self.state));
        // A cancel or a freeze needs no policy, so an unreadable policy must not keep them from
        // stopping drops.
        if let Some(order) = order
            && (policy.is_ok() || matches!(order.act, Act::Cancel | Act::Freeze { .. }))
        {
            Box::pin(self.obey(order, was_blocked.is_some())).await?;
        }
        policy?;
        // An app, or whoever rolls back, waits for this turn, so a settle that is due is left to the next.
        let is_awaited = self.request.invitation.is_some()
            || order.is_some_and(|order| matches!(order.act, Act::Rollback { .. }));
        let delay = if is_awaited {
            self.work_while(|work, _| !work.begins_housekeeping()).await?
        } else {
            self.work_while(|_, _| true).await?
        };
        let Self { cx, mut state, observed, subscribers, request, .. } = self;
        intake::note_queued_drops(cx, &mut state).await?;
        intake::name_uploaders(&mut state, request.uploads);
        if request.wake.is_some() {
            intake::name_uploaders_from_notes(cx, &mut state).await;
        }
        releases::store_registered(cx).await?;
        let is_busy = observed.stack == Some(ForeignChange::Busy);
        state.stack_busy_since = is_busy.then(|| state.stack_busy_since.unwrap_or(cx.now()));
        state.note_soak(cx.policy.drift, cx.now());
        let overdue = next::overdue(cx.target, &state, cx.now());
        state.blocked = overdue.map(|cause| blocked_by(cause, was_blocked, cx.now()));
        Ok(Paused { state, delay, changes: subscribers.changes })
    }

    async fn obey(&mut self, order: &Order, is_blocked: bool) -> Result<()> {
        match order.act.preparation() {
            // An approval is for the members' plans that have been shown, and not for any found now.
            _ if self.cx.target.is_app() => None,
            Preparation::Nothing => self.work_while(|work, _| work == Work::FollowApp).await?,
            Preparation::FollowStack => {
                self.work_while(|work, _| {
                    use Work::*;
                    matches!(work, FollowApp | DeleteGarbage | Look | FollowStack)
                })
                .await?
            }
            Preparation::Deployments => {
                self.work_while(|work, activity| {
                    !work.begins_housekeeping() && !knock::can_wait(work, activity)
                })
                .await?
            }
            Preparation::Everything => self.work_while(|_, _| true).await?,
        };
        let mut state = self.state.clone();
        let (cx, Order { act, by, .. }) = (self.cx, order);
        let outcome = match cx.target.is_app() {
            true => apps::carry_out(cx, &mut state, act, by).await,
            false => actions::carry_out(cx, &mut state, act, by, is_blocked).await,
        };
        match outcome {
            Ok(acted_on) => {
                // A deployment that had ended before the command is not filed here, since it still
                // waits for its repair.
                if self.state.activity.deployment().and_then(Deployment::final_report).is_none() {
                    state.file_ended_deployment(self.cx.now());
                }
                order.sign(&mut state, acted_on);
            }
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) => {
                order.refuse(explain_error(self.cx, &error));
                return Ok(());
            }
        }
        let build = replace(&mut self.state, state).build;
        self.observed = Observed::default();
        self.save().await?;
        order.confirm();
        match (build, &self.state.build) {
            (Some(withdrawn), None) => intake::stop_build(self.cx, &withdrawn).await,
            _ => Ok(()),
        }
    }

    /// Answers the delay after which there is more to do.
    async fn work_while(
        &mut self,
        is_allowed: fn(Work, &Activity) -> bool,
    ) -> Result<Option<Duration>> {
        let cx = self.cx;
        // A deployment that drops have just begun is first journalled with its plan, which saves a write.
        let mut is_newly_begun = false;
        let mut logged = None;
        while !cx.time_left().is_zero() {
            cx.expect_stack(self.state.record.stack.as_ref());
            self.observed.role = self.role();
            self.observed.waiting.extend(self.asked_app.iter().map(|work| (*work, None)));
            let work = next::next(&self.state, &self.observed, &cx.policy, cx.now());
            if let Work::Pause(delay) = work {
                // The calls that end the turn may fail, and must not take the record of sent steps with them.
                if self.state.activity != self.saved.activity {
                    self.save().await?;
                }
                return Ok(delay);
            }
            if !is_allowed(work, &self.state.activity) {
                break;
            }
            if self.state != self.saved && !is_newly_begun && !self.only_joins(work) {
                self.save().await?;
            }
            let deployment = self.state.activity.deployment();
            let id = deployment.map(|one| &one.id);
            if id != logged.as_ref() {
                tracing::Span::current().record("deployment", id.map_or("", |id| id));
                logged = id.cloned();
            }
            let had_deployment = deployment.is_some();
            if work == Work::Look {
                self.observed.stack = Some(follow::look(cx, &self.state).await?);
                continue;
            }
            // The step is boxed, or each future that holds a pass would be as large as its largest
            // step.
            let can_wait = knock::can_wait(work, &self.state.activity);
            let step = Box::pin(perform(cx, &mut self.state, work, &mut self.tick, self.request));
            let flow = if can_wait { self.listener.during(cx, step).await } else { step.await }?;
            let is_planning =
                self.state.activity.deployment().map(Deployment::phase) == Some(&Phase::Planning);
            is_newly_begun =
                matches!(work, Work::TakeDrops | Work::FollowApp) && !had_deployment && is_planning;
            if matches!(work, Work::FollowApp | Work::JoinApp) {
                self.asked_app.extend([Work::FollowApp, work]);
            }
            self.follow(work, flow).await?;
        }
        if cx.is_giving_way() && self.state.activity != self.saved.activity {
            self.save().await?;
        }
        Ok(Some(if cx.is_giving_way() { knock::HEAD_START } else { Duration::ZERO }))
    }

    /// Whether the target has just joined an app, and `work` changes nothing while it is a member.
    /// The write that ends the turn is then the only one, which spares a lease, a watchdog and a status.
    fn only_joins(&self, work: Work) -> bool {
        self.saved.membership.is_none()
            && self.state.membership.is_some()
            && matches!(work, Work::Look | Work::TakeDrops)
    }

    fn role(&self) -> Role {
        match self.request.invitation.map(|invitation| invitation.rollout.report.cause) {
            _ if self.cx.target.is_app() => Role::App,
            Some(Cause::Rollback) => Role::InvitedToRollback,
            Some(_) => Role::Invited,
            None => Role::None,
        }
    }

    /// Answers whether any of these members had not had a turn for its duty yet.
    async fn give_turns(&mut self, mut due: Vec<(Target, Duty)>) -> Result<bool> {
        due.retain(|turn| self.turns_given.insert(turn.clone()));
        if due.is_empty() {
            return Ok(false);
        }
        // Save first, so that the members act only on stored instructions.
        if self.state != self.saved {
            self.save().await?;
        }
        self.cx.hold_lease().await?;
        let rollout = self.state.app.rollout.as_deref();
        let rollout = rollout.ok_or(Error::Inconsistent("an app gives turns without a rollout"))?;
        let invitation = Invitation { app: self.cx, rollout };
        let deadline = Instant::now() + self.cx.time_left();
        members::give_turns(self.deployer, invitation, &due, deadline).await;
        Ok(true)
    }

    async fn follow(&mut self, work: Work, flow: Flow) -> Result<()> {
        match flow {
            Flow::Turns { due, or_wait } => {
                if !self.give_turns(due).await? {
                    self.observed.waiting.push((work, Some(or_wait)));
                }
            }
            Flow::Wait(delay) => self.observed.waiting.push((work, Some(delay))),
            Flow::Rest | Flow::Held(_) => self.observed.waiting.push((work, None)),
            Flow::Again => return self.move_on(work),
            Flow::Repair(run) => {
                self.state.activity.begin_repair(run);
                return self.move_on(work);
            }
            Flow::SettleFirst => {
                settle::begin(&mut self.state, self.cx.now());
                return self.move_on(work);
            }
        }
        Ok(())
    }

    fn move_on(&mut self, done: Work) -> Result<()> {
        let tried = take(&mut self.observed).waiting;
        let activity = &mut self.state.activity;
        // Drops are looked for once in a turn of housekeeping. One that comes later knocks.
        if done != Work::GoAhead && activity.is_housekeeping() && activity.deployment().is_none() {
            let delay = tried.into_iter().find(|(work, _)| *work == Work::GoAhead);
            self.observed.waiting.push(delay.unwrap_or((Work::GoAhead, None)));
        }
        let is_outcome_open = match activity {
            // A deployment that is interrupted answers for the repair that follows its stack operation.
            Activity::Repairing { interrupted, .. } => {
                done != Work::GoAhead || interrupted.settle().is_some()
            }
            // While one alias was put back, CloudFormation may have moved another. `GoAhead` looks again.
            Activity::Settling { settle, .. } => done == Work::Continue && settle.is_executed(),
            _ => false,
        };
        if !is_outcome_open && let Some(deployment) = activity.deployment_mut() {
            deployment::note_unrepaired(&self.state.record, deployment)?;
            if self.state.file_ended_deployment(self.cx.now()) {
                self.cx.forget_view();
                let step = self.state.membership.as_ref().map(|membership| &membership.step);
                if matches!(step, Some(Step::Stopping(_))) {
                    self.asked_app.retain(|work| *work != Work::FollowApp);
                }
            }
        }
        Ok(())
    }

    async fn save(&mut self) -> Result<()> {
        let (cx, begun) = (self.cx, Instant::now());
        releases::store_registered(cx).await?;
        self.state.status_stale = true;
        self.state.note_soak(cx.policy.drift, cx.now());
        intake::name_uploaders(&mut self.state, self.request.uploads);
        // The stack is read again just before the first alias moves, and that need not wait for this write.
        let phase = self.state.activity.deployment().map(Deployment::phase);
        let reads_stack = matches!(phase, Some(Phase::Swapping(run)) if run.is_between_waves());
        let stack = OptionFuture::from(reads_stack.then(|| {
            cx.forget_view();
            cx.stack()
        }));
        futures::join!(self.journal.save(&self.state), stack).0?;
        if reads_stack && begun.elapsed() >= FRESH_FOR {
            cx.forget_view();
        }
        self.saved.clone_from(&self.state);
        self.subscribers.statuses.send_replace(Some(status::of(cx.target, &self.state)));
        self.subscribers.changes.note(cx.target, &self.state);
        Ok(())
    }
}
