//! Pushes those stacks of a bundle that have changed, and asks before a change set.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_bundle::{Bundle, Place, StackBundle};
use hotdrop_client::{
    Client, Deployers, Error, Result,
    app::{self, Member},
    origin, plan,
    project::Project,
    push::{self, Pushed, Until},
    upload,
};
use hotdrop_protocol::{
    ErrorCode, Target,
    meta::{DropMetadata, Meta},
    plan::{PlanReport, Route},
    release::{ReleaseFile, TemplateFile},
    report::State,
};

use super::screen::{Round, Screen};
use crate::commands::project::deployer_of_app;

const PARALLEL_PLANS: usize = 4;

pub struct Releaser<'a> {
    pub screen: &'a Screen,
    pub project: &'a Project,
    pub app: Option<Target>,
    pub meta: &'a [(String, String)],
    pub no_wait: bool,
    /// Whether a change set needs no question.
    pub yes: bool,
    /// What was last pushed with success, by target and region.
    pub pushed: BTreeMap<(Target, String), Vec<Content>>,
}

/// All that a push sends for one stack.
#[derive(PartialEq)]
pub struct Content {
    target: Target,
    template: TemplateFile,
    hashes: Vec<String>,
    release: ReleaseFile,
}

impl Content {
    fn of(stack: &StackBundle) -> Self {
        let StackBundle { target, template, release, .. } = stack.clone();
        let hashes = stack.artifacts.iter().map(|file| file.sha256_base64.clone()).collect();
        Self { target, template, hashes, release }
    }
}

impl Releaser<'_> {
    /// Stops at the first stack that does not succeed, since later ones may depend on it.
    /// `touched` gets the index of each stack that was pushed.
    pub async fn release(
        &mut self,
        deployers: &Deployers,
        bundle: &Bundle,
        round: &mut Round,
        touched: &mut Vec<usize>,
    ) -> Result<()> {
        // An app is one drop. Without one, each stack is a drop of its own.
        let size = match self.app {
            Some(_) => deployer_of_app(deployers, bundle).map(|_| bundle.stacks.len())?,
            None => 1,
        };
        let drops = bundle.stacks.chunks(size).zip(bundle.places.chunks(size));
        for (index, (stacks, places)) in drops.enumerate() {
            let target = self.app.as_ref().unwrap_or(&stacks[0].target);
            let key = (target.clone(), places[0].region.clone());
            let content: Vec<_> = stacks.iter().map(Content::of).collect();
            if self.pushed.get(&key) == Some(&content) {
                continue;
            }
            let deployer = deployers.in_region(&key.1)?;
            self.screen.output.set_flags(deployer.flags.clone());
            let indexes = index * size..(index + 1) * size;
            let is_last = indexes.end == bundle.stacks.len();
            touched.extend(indexes);

            let client = &deployer.client;
            let (meta, mut agreed) = self.prepare(client, stacks, round).await?;
            // A later stack may read this one's exports, and the next plan must see what a change set did.
            let waits = !self.no_wait || !is_last || !agreed.is_empty();
            let until = if waits { Until::Deployed } else { Until::Dropped };
            // From the drop on, what is live is unknown until the deployment has succeeded.
            self.pushed.remove(&key);
            let pushed = loop {
                let pushed = self.drop(client, stacks, places, &meta, &agreed, until).await?;
                let Some((refused, plan)) = refused_change_sets(&pushed) else { break pushed };
                self.confirm(client, stacks, &[(target, plan.clone())], round).await?;
                agreed.extend(refused);
            };
            if !self.screen.pushed(round, &pushed, &key.1) {
                return Ok(());
            }
            if waits {
                self.pushed.insert(key, content);
            }
            (round.clock, round.build) = (Instant::now(), None);
        }
        if touched.is_empty() {
            self.screen.unchanged(round);
        }
        Ok(())
    }

    /// Uploads the artifacts, which starts nothing, while the deployer plans.
    /// Also returns the stacks for which the user has agreed to a change set.
    async fn prepare(
        &self,
        client: &Client,
        stacks: &[StackBundle],
        round: &mut Round,
    ) -> Result<(Meta, BTreeSet<Target>)> {
        let plans = stacks.iter().filter(|_| !self.yes).map(async |stack| {
            let plan = plan::of_any_drop(client, stack).await.map_err(explain_failed_plan)?;
            let plan = plan.filter(|plan| plan.route == Route::ChangeSet);
            Ok::<_, Error>(plan.map(|plan| (&stack.target, plan)))
        });
        self.screen.output.activity("planning".to_owned());
        let plans = stream::iter(plans).buffered(PARALLEL_PLANS).try_collect::<Vec<_>>();
        let meta = origin::meta(self.meta, &self.project.path);
        let (plans, (), meta) = futures::try_join!(plans, self.upload(client, stacks), meta)?;
        let plans: Vec<_> = plans.into_iter().flatten().collect();
        if !plans.is_empty() {
            self.confirm(client, stacks, &plans, round).await?;
        }
        Ok((meta, plans.into_iter().map(|(target, _)| target.clone()).collect()))
    }

    /// An app's drop uploads its members' artifacts itself.
    async fn upload(&self, client: &Client, stacks: &[StackBundle]) -> Result<()> {
        match (&self.app, stacks) {
            (None, [stack]) => upload::artifacts(client, stack).await.map(drop),
            _ => Ok(()),
        }
    }

    async fn confirm(
        &self,
        client: &Client,
        stacks: &[StackBundle],
        plans: &[(&Target, PlanReport)],
        round: &mut Round,
    ) -> Result<()> {
        if !self.screen.confirm(plans).await {
            let target = self.app.as_ref().unwrap_or(&stacks[0].target);
            let hint = format!(
                "{target} is unchanged, and the next save asks again; `--yes` deploys without asking"
            );
            return Err(Error::new(ErrorCode::NotConfirmed, "the change set was not confirmed")
                .with_hint(hint));
        }
        round.clock = Instant::now();
        // The answer may have taken so long that the deployer has cleaned the artifacts up.
        self.upload(client, stacks).await
    }

    /// The deployer knows more than a plan does, so it is told which stacks may get a change set.
    async fn drop(
        &self,
        client: &Client,
        stacks: &[StackBundle],
        places: &[Place],
        meta: &Meta,
        agreed: &BTreeSet<Target>,
        until: Until,
    ) -> Result<Pushed> {
        let metadata_of = |stack: &StackBundle| DropMetadata {
            meta: meta.clone(),
            hotswap_only: !self.yes && !agreed.contains(&stack.target),
        };
        let pushed = if let Some(app) = &self.app {
            let mut members = Member::all(stacks, places);
            members.iter_mut().for_each(|member| member.metadata = metadata_of(member.stack));
            app::push(client, app, &members, &meta.clone().into(), until).await?
        } else {
            push::push_uploaded(client, &stacks[0], &metadata_of(&stacks[0]), until).await?
        };
        self.screen.output.mark_watching();
        self.screen.may_cut_in.send_replace(true);
        Ok(pushed)
    }
}

/// The stacks that needed a change set where only a hotswap was allowed, and the deployment's plan.
/// `None` also if the deployment has left anything changed.
fn refused_change_sets(pushed: &Pushed) -> Option<(Vec<Target>, &PlanReport)> {
    let Pushed::Followed(followed) = pushed else { return None };
    let report = followed.report()?;
    let members = report.members.iter().map(|member| (&member.target, &member.error));
    let refused: Vec<_> = members
        .chain([(&followed.status.target, &report.error)])
        .filter(|(_, error)| error.as_ref().is_some_and(|it| it.code == ErrorCode::NeedsChangeSet))
        .map(|(target, _)| target.clone())
        .collect();
    let is_undone = matches!(report.state, State::Rejected | State::RolledBack);
    (is_undone && !refused.is_empty()).then_some((refused, report.plan.as_ref()?))
}

fn explain_failed_plan(error: Error) -> Error {
    match error.failure.code {
        ErrorCode::AccessDenied => error.with_hint(
            "`watch` plans each save, to ask before a change set; add a viewer's rights from \
             `hotdrop access`, or give `--yes`",
        ),
        ErrorCode::InvalidCommand => error.with_hint(
            "the deployer is too old to plan this; `hotdrop install` upgrades it, and `--yes` needs no plan",
        ),
        _ => error,
    }
}
