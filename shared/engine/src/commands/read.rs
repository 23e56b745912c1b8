//! The commands that only read. They take no lease.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, Target,
    build::Build,
    policy::PolicyFile,
    report::{FunctionLog, History, LogGroups, Outputs, Status, Statuses},
};
use hotdrop_store::{app::Course, deployment::Deployment, state::TargetState};
use tokio::time::Instant;

use super::PARALLEL_TARGETS;
use crate::{
    Error, Result, actions, apps,
    context::Reader,
    deployer::{Deployer, PARALLEL},
    follow::{self, ForeignChange},
    intake, portable, releases, status, targets, worker,
};

impl Deployer {
    /// Makes a reader for the target, and returns it with the target's state, or with an empty
    /// state if there is none.
    pub(super) async fn reader<'a>(
        &'a self,
        target: &'a Target,
        deadline: Instant,
    ) -> Result<(Reader<'a>, TargetState)> {
        let (policy, state) = futures::try_join!(self.store.policy(), self.store.state(target))?;
        let state = state.unwrap_or_default();
        Ok((Reader::new(self, target, policy, &state.salt, deadline), state))
    }

    pub(super) async fn status(&self, target: &Target, deadline: Instant) -> Result<Status> {
        // No policy bears on a status, so one that cannot be read must not hide it.
        let cx = Reader::new(self, target, PolicyFile::default(), "", deadline);
        let (status, state) = match read_status(&cx).await? {
            Some((status, Some(state))) => (status, state),
            Some((status, None)) => return Ok(status),
            None => {
                // Its first drop may be there, with the event still on its way.
                let forgotten = self.store.state(target).await?.filter(TargetState::is_forgotten);
                let mut state = forgotten.unwrap_or_default();
                intake::note_queued_drops(&cx, &mut state).await?;
                let status =
                    Status { deployment: None, recent: Vec::new(), ..status::of(target, &state) };
                return if status.drops.is_empty() {
                    Err(actions::not_found(target))
                } else {
                    Ok(status)
                };
            }
        };
        if target.is_app() {
            return self.with_members(&cx, status, &state, deadline).await;
        }
        // The status is worth having even when its details cannot be read.
        let resources = match &state.record.stack {
            Some(stack) => releases::all_resources(&cx, &stack.id).await.ok(),
            None => None,
        };
        let definition = match &state.record.live {
            Some(live) if !cx.rules.has_stack => self.store.release(target, live).await.ok(),
            _ => None,
        };
        let digest = portable::digest_of(&cx, &state).await;
        Ok(Status {
            resources,
            digest: digest.map(|digest| portable::with_meta(&[digest], &status.release_meta)),
            definition: definition.as_ref().and_then(releases::masked_definition),
            ..status
        })
    }

    async fn with_members(
        &self,
        cx: &Reader<'_>,
        status: Status,
        state: &TargetState,
        deadline: Instant,
    ) -> Result<Status> {
        // The status is worth having even when a member's state cannot be read.
        let members = apps::live_members(cx, state).await.unwrap_or_default();
        // In the middle of a release, the members run no one build.
        let is_whole = state.app.rollout.as_ref().is_none_or(|it| it.course == Course::Gathering);
        let digests = members.iter().filter(|_| is_whole).map(|(member, state)| async move {
            let cx = Reader::new(self, &member.target, PolicyFile::default(), "", deadline);
            let digest = portable::digest_of(&cx, state).await?;
            Some(portable::with_meta(&[digest], &state.meta_of(member.release.as_ref())))
        });
        let digests: Vec<_> = digests.collect();
        let digests: Vec<_> = stream::iter(digests).buffered(PARALLEL_TARGETS).collect().await;
        let digests = digests.into_iter().collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        Ok(Status {
            digest: digests.map(|digests| portable::with_meta(&digests, &status.release_meta)),
            settled: members.iter().all(|(member, _)| member.settled),
            members: members.into_iter().map(|(member, _)| member).collect(),
            ..status
        })
    }

    pub(super) async fn build(&self, target: &Target, deadline: Instant) -> Result<Build> {
        let (cx, state) = self.reader(target, deadline).await?;
        targets::kind_of(target)?;
        let live = actions::require_live(&cx, &state.record)?;
        // What runs in the middle of a deployment, or after half of a rollback, is no one release.
        let is_changing = |one: &Deployment| !one.awaits_approval() || one.goal.is_revert();
        if state.activity.deployment().is_some_and(is_changing) || state.membership.is_some() {
            actions::require_no_deployment(&cx, &state)?;
        }
        if follow::look(&cx, &state).await? != ForeignChange::None {
            let message = format!(
                "another tool is updating {target}, or has just done so; try again in a moment"
            );
            return Err(Error::refused(ErrorCode::StackBusy, message));
        }
        let soak = state.soak.as_ref().filter(|soak| soak.release == live);
        Ok(Build {
            meta: state.meta_of(Some(&live)),
            sound_since: soak.map(|soak| soak.since),
            ..portable::build_of(
                &cx,
                &state.record,
                &*releases::load(&cx, &state.record, &live).await?,
            )
            .await?
        })
    }

    pub(super) async fn statuses(&self, deadline: Instant) -> Result<Statuses> {
        let reads = self.known_targets().await?.into_iter().map(|target| async move {
            let cx = Reader::new(self, &target, PolicyFile::default(), "", deadline);
            let found = read_status(&cx).await?;
            // A thousand targets must fit in one answer.
            Ok::<_, Error>(found.map(|(status, _)| Status { recent: Vec::new(), ..status }))
        });
        let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
        let (apps, targets) = found.into_iter().flatten().partition(|it| it.target.is_app());
        Ok(Statuses { targets, apps })
    }

    pub(super) async fn history(&self, target: &Target) -> Result<History> {
        let state = self.store.state(target).await?.filter(|state| !state.is_forgotten());
        let state = state.ok_or_else(|| actions::not_found(target))?;
        let releases = state.record.kept.iter().rev().cloned().collect();
        Ok(History {
            target: target.clone(),
            deployments: status::timeline(target, &state),
            releases,
            release_meta: state.release_meta,
        })
    }

    pub(super) async fn log_groups(&self, target: Target, deadline: Instant) -> Result<LogGroups> {
        targets::kind_of(&target)?;
        let (cx, state) = self.reader(&target, deadline).await?;
        let record = &state.record;
        let live = releases::load(&cx, record, &actions::require_live(&cx, record)?).await?;
        let ids = releases::PhysicalIds::new(record, &live);
        let paths = live.functions().map(|(path, _)| path.clone());
        let running = releases::read_functions(&cx, record, &live, paths.collect()).await?;
        let functions = running.into_iter().filter_map(|(logical_id, function)| {
            let name = ids.in_stack(&logical_id)?;
            let mut construct_paths =
                live.by_construct_path.iter().filter(|(_, path)| **path == logical_id);
            Some(FunctionLog {
                construct_path: construct_paths.next().map(|(name, _)| name.clone()),
                function_name: name.to_owned(),
                log_group: function.log_group(name),
                logical_id,
            })
        });
        Ok(LogGroups { target: target.clone(), functions: functions.collect() })
    }

    pub(super) async fn outputs(
        &self,
        target: Target,
        require: &[String],
        fallback: Option<Target>,
        deadline: Instant,
    ) -> Result<Outputs> {
        let no_stack = |target: &Target| {
            Error::refused(ErrorCode::NotFound, format!("{target} does not exist"))
        };
        let mut outputs =
            self.outputs_of(&target, deadline).await?.ok_or_else(|| no_stack(&target))?;
        let lacks =
            |outputs: &BTreeMap<_, _>| require.iter().find(|key| !outputs.contains_key(*key));
        if let Some(fallback) = fallback
            && (require.is_empty() || lacks(&outputs).is_some())
        {
            let mut merged =
                self.outputs_of(&fallback, deadline).await?.ok_or_else(|| no_stack(&fallback))?;
            merged.append(&mut outputs);
            outputs = merged;
        }
        if let Some(key) = lacks(&outputs) {
            let known: Vec<_> = outputs.keys().collect();
            return Err(Error::refused(
                ErrorCode::MissingOutput,
                format!("{target} has no output {key:?}; it has {known:?}"),
            ));
        }
        Ok(Outputs { target, outputs })
    }

    async fn outputs_of(
        &self,
        target: &Target,
        deadline: Instant,
    ) -> Result<Option<BTreeMap<String, String>>> {
        let (cx, state) = self.reader(target, deadline).await?;
        targets::kind_of(target)?.outputs(&cx, &state.record).await
    }
}

/// Returns the status, with the state if that can be read. Returns `None` for a target that has
/// neither.
async fn read_status(cx: &Reader<'_>) -> Result<Option<(Status, Option<TargetState>)>> {
    let (state, published) = futures::join!(cx.store.state(cx.target), status::published(cx));
    // A worker that cannot write the state can say only here that it is blocked.
    let published = published.ok().flatten();
    let shown = published.as_ref().and_then(|status| status.blocked.clone());
    let blocked = match state.map_err(Error::from) {
        Ok(Some(state)) if state.is_forgotten() => return Ok(None),
        Ok(Some(state)) => {
            let status = status::of(cx.target, &state);
            // Damage that the published status still shows has been repaired, or this read would have met it.
            let shown = shown
                .filter(|blocked| blocked.cause.code == ErrorCode::AwsError && !state.status_stale);
            return Ok(Some((
                Status { blocked: state.blocked.clone().or(shown), ..status },
                Some(state),
            )));
        }
        Ok(None) => match shown {
            Some(shown) => shown,
            None => return Ok(None),
        },
        Err(error) if error.is_retryable() => return Err(error),
        Err(error) => {
            worker::blocked_by(worker::explain_error(cx, &error), shown.as_ref(), cx.now())
        }
    };
    let last = published.unwrap_or_else(|| status::of(cx.target, &TargetState::default()));
    Ok(Some((Status { error: Some(blocked.cause.clone()), blocked: Some(blocked), ..last }, None)))
}
