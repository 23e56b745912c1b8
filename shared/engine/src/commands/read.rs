//! The commands that only read. They take no lease.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, Secret, Target,
    report::{History, Outputs, Status, Statuses},
};
use tokio::time::Instant;

use super::not_found;
use crate::{
    Deployer, Error, Result,
    catch_up::all_resources,
    context::{self, Context, PARALLEL},
    pass::{Next, Pass},
    standalone, status,
};

impl Deployer {
    pub(crate) async fn reader<'a>(
        &'a self,
        target: &'a Target,
        deadline: Instant,
    ) -> Result<Context<'a>> {
        Ok(Context::new(self, target, self.store.policy().await?, None, deadline))
    }

    pub(super) async fn status(&self, target: &Target, deadline: Instant) -> Result<Status> {
        let stored = async { Ok(self.store.state(target).await?) };
        let (cx, state) = futures::try_join!(self.reader(target, deadline), stored)?;
        let Some(state) = state else {
            // Its first drop may be there, with the event still on its way.
            let mut pass = Pass::new(&cx, Default::default(), None);
            pass.note_queued_drops(Next::Again).await?;
            let status =
                Status { deployment: None, recent: Vec::new(), ..status::of(target, &pass.state) };
            return if status.drops.is_empty() { Err(not_found(target)) } else { Ok(status) };
        };
        let resources = match &state.record.stack {
            // The status is worth having even when CloudFormation will not answer.
            Some(stack) => all_resources(&cx, &stack.id).await.ok(),
            None => None,
        };
        let definition = match state.record.live.as_ref().filter(|_| target.is_function()) {
            Some(live) => standalone::masked_definition(&self.store.release(target, live).await?),
            None => None,
        };
        Ok(Status { resources, definition, ..status::of(target, &state) })
    }

    pub(crate) async fn statuses(&self) -> Result<Statuses> {
        let reads = self.known_targets().await?.into_iter().map(|target| async move {
            Ok::<_, Error>(self.store.state(&target).await?.map(|state| {
                // A thousand targets must fit in one answer.
                Status { recent: Vec::new(), ..status::of(&target, &state) }
            }))
        });
        let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
        Ok(Statuses { targets: found.into_iter().flatten().collect() })
    }

    pub(super) async fn history(&self, target: &Target) -> Result<History> {
        let state = self.store.state(target).await?.ok_or_else(|| not_found(target))?;
        let releases = state.record.kept.iter().rev().cloned().collect();
        Ok(History { target: target.clone(), deployments: status::deployments(&state), releases })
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
        if let Some(fallback) = fallback.filter(|_| require.is_empty() || lacks(&outputs).is_some())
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

    /// CloudFormation does not mask a NoEcho value that reaches an output. We do, where we know it.
    async fn outputs_of(
        &self,
        target: &Target,
        deadline: Instant,
    ) -> Result<Option<BTreeMap<String, String>>> {
        let cx = self.reader(target, deadline).await?;
        if target.is_function() {
            return standalone::outputs(&cx).await;
        }
        let mut pass = Pass::new(&cx, self.store.state(target).await?.unwrap_or_default(), None);
        let Some(stack) = pass.stack().await? else { return Ok(None) };
        let mut secrets = Vec::new();
        for release in [pass.live().await?, pass.recorded().await?].into_iter().flatten() {
            let hidden = release.model.parameters().into_iter().filter(|declared| declared.no_echo);
            secrets
                .extend(hidden.filter_map(|declared| {
                    release.release.parameters.get(&declared.name).cloned()
                }));
        }
        let masked = |value: String| context::scrub(&value, secrets.iter().map(Secret::expose));
        Ok(Some(stack.outputs.into_iter().map(|(key, value)| (key, masked(value))).collect()))
    }
}
