//! The loop that decides what a target does next.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hotdrop_protocol::{command::Wake, report::Status};
use hotdrop_store::{deployment::Phase, operation::Stage, state::TargetState};
use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};

use crate::{
    Result, commands::Act, context::Context, follow::Sight, observe::Changes, releases::Loaded,
    status, view::View,
};

/// A look at the stack that a slow write has held up for longer is taken again.
const FRESH_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Again,
    /// Nothing can be done for this long, unless an event comes.
    Wait(Duration),
    /// Nothing can be done until an event comes.
    Rest,
}

impl Next {
    /// Looks again the less often, the longer the wait has lasted. An event usually comes first.
    pub fn look_later(cx: &Context, since: Timestamp) -> Self {
        Self::Wait((cx.since(since) / 3).clamp(Duration::from_secs(1), Duration::from_secs(30)))
    }

    pub fn sooner(self, other: Self) -> Self {
        match (self, other) {
            (Self::Again, _) | (_, Self::Again) => Self::Again,
            (Self::Wait(one), Self::Wait(other)) => Self::Wait(one.min(other)),
            (Self::Rest, next) | (next, Self::Rest) => next,
        }
    }
}

/// Who hears of each write of the journal.
pub struct Audience {
    pub statuses: watch::Sender<Option<Status>>,
    pub changes: Changes,
}

pub struct Pass<'a> {
    pub cx: &'a Context<'a>,
    /// May be ahead of the journal: what is not saved is worked out again after a crash.
    pub state: TargetState,
    /// The schedule's wake-up, until drift has been checked.
    pub tick: Option<Wake>,
    pub releases: BTreeMap<String, Arc<Loaded>>,
    /// A release that the state names, and that is stored before the state is.
    pub unstored: Option<Arc<Loaded>>,
    pub view: View,
    audience: Option<Audience>,
}

impl<'a> Pass<'a> {
    pub fn new(cx: &'a Context<'a>, state: TargetState, audience: Option<Audience>) -> Self {
        let (releases, view) = Default::default();
        Self { cx, state, tick: None, releases, unstored: None, view, audience }
    }

    pub fn into_parts(self) -> (TargetState, Option<Audience>) {
        (self.state, self.audience)
    }

    /// Answers what comes next, and the deployment that `act` concerned.
    pub async fn run(&mut self, act: Option<&Act>) -> Result<(Next, Option<String>)> {
        let mut acted_on = None;
        if let Some(act) = act {
            if act.needs_current_state() {
                self.run_to_rest().await?;
            }
            acted_on = Box::pin(self.act(act)).await?;
        }
        let next = self.run_to_rest().await?;
        self.note_queued_drops(next).await?;
        self.store_unstored().await?;
        Ok((next, acted_on))
    }

    async fn run_to_rest(&mut self) -> Result<Next> {
        loop {
            if self.cx.time_left().is_zero() {
                return Ok(Next::Wait(Duration::ZERO));
            }
            // Boxed, or each future that holds a pass would be as large as its largest step.
            match Box::pin(self.step()).await? {
                Next::Again => {}
                next => return Ok(next),
            }
        }
    }

    async fn step(&mut self) -> Result<Next> {
        let deployment =
            self.state.deployment.as_ref().map_or("", |deployment| &deployment.report.deployment);
        tracing::Span::current().record("deployment", deployment);
        // Work that changes AWS is carried to its end before anything else is looked at.
        if self.state.repair.is_some() {
            return self.continue_repair().await;
        }
        if let Some(run) = self.state.spacing.clone() {
            return self.continue_spacers(run).await;
        }
        if self.state.operation.as_ref().is_some_and(|op| op.stage != Stage::Approval) {
            return self.continue_operation().await;
        }
        if let Some(next) = self.continue_uninterruptible().await? {
            return Ok(next);
        }

        self.collect_garbage().await?;
        self.look().await?;
        match self.follow_stack().await? {
            Sight::Changed => return Ok(Next::Again),
            Sight::Busy => return Ok(Next::Wait(Duration::from_secs(3))),
            Sight::Quiet => {}
        }
        let phase = self.state.deployment.as_ref().map(|deployment| &deployment.phase);
        if phase == Some(&Phase::Planning) {
            return self.plan_deployment().await;
        }
        if self.begin_overdue_settle().await? {
            return Ok(Next::Again);
        }
        let drops = self.take_drops().await?;
        if drops == Next::Again {
            return Ok(drops);
        }
        if let Some(next) = self.continue_canary().await? {
            return Ok(next.sooner(drops));
        }
        let settle = self.settle_when_due().await?;
        if settle == Next::Again {
            return Ok(settle);
        }
        if self.begin_spacers().await? {
            return Ok(Next::Again);
        }
        let reconcile = self.reconcile().await?;
        Ok(drops.sooner(settle).sooner(reconcile).sooner(self.clean_up().await?))
    }

    /// Writes the journal. What follows may act on it.
    pub async fn save(&mut self) -> Result<()> {
        self.store_unstored().await?;
        self.state.status_stale = true;
        self.cx.journal()?.save(&self.state).await?;
        if let Some(audience) = &mut self.audience {
            audience.statuses.send_replace(Some(status::of(self.cx.target, &self.state)));
            audience.changes.note(&self.state);
        }
        Ok(())
    }

    /// The same, with a fresh look at the stack beside it.
    pub async fn save_and_read_stack(&mut self) -> Result<()> {
        let (cx, begun) = (self.cx, Instant::now());
        let (saved, stack) = futures::join!(self.save(), cx.deployer.read_stack(cx.target));
        self.view.stack = stack.ok().filter(|_| begun.elapsed() < FRESH_FOR);
        saved
    }
}
