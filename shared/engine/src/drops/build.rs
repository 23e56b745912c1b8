//! Runs one phase of a source build in CodeBuild. Later drops wait their turn behind it.

use hotdrop_cloud::{
    builds::{BuildRequest, BuildStatus},
    objects::Access,
};
use hotdrop_protocol::{
    ErrorCode,
    report::{Cause, DeploymentReport, DropRef, Failure, State},
};
use hotdrop_runtimes::Urls;
use hotdrop_store::state::Build;

use super::{BuildOrder, Drop};
use crate::{
    Error, Result,
    error::if_allowed,
    pass::{Next, Pass},
};

/// The build's event carries its variables, and with this one says which target to look at.
pub const BUILD_TARGET_VARIABLE: &str = "HOTDROP_TARGET";

const LARGEST_LOG: u64 = 1 << 20;
const LOG_LINES: usize = 20;
const LOG_LINE_LENGTH: usize = 300;

impl Pass<'_> {
    pub(super) async fn begin_build(&mut self, drop: Drop, order: BuildOrder) -> Result<Next> {
        // After a crash a second build may start. Both make the same output, so that does no harm.
        let token = self.cx.cloud.clock.unique_id();
        let (output, log) = (order.output.key.clone(), format!("transient/{token}.log"));
        self.save().await?;
        match self.start_build(order, token, &log).await {
            Ok(id) => {
                tracing::info!(build = id, "a build has begun");
                self.state.build =
                    Some(Build { drop: drop.reference, id, output, log, since: self.cx.now() });
                self.save().await?;
            }
            Err(error) => {
                let failure = Failure::new(
                    ErrorCode::BuildFailed,
                    format!("the build could not start: {}", self.cx.judge(error)?),
                );
                self.end_build(drop.reference, State::Failed, failure).await?;
            }
        }
        Ok(Next::Again)
    }

    /// The build's role has no rights in S3. These URLs are all that it can reach.
    async fn start_build(&self, order: BuildOrder, token: String, log: &str) -> Result<String> {
        let objects = &self.cx.cloud.objects;
        let urls = Urls {
            source: objects.presign(&order.source, Access::Read).await?,
            dependencies: match &order.dependencies {
                Some(dependencies) => Some(objects.presign(dependencies, Access::Read).await?),
                None => None,
            },
            output: objects.presign(&order.output, Access::Write).await?,
            log: objects.presign(&self.cx.store.object(log), Access::Write).await?,
        };
        let mut job = order
            .recipe
            .job(order.phase, &order.function_name, urls)
            .ok_or(Error::Inconsistent("no such phase"))?;
        self.cx.learn_secrets(
            job.variables.values().filter(|value| value.expose().contains("Signature=")),
        );
        job.variables.insert(BUILD_TARGET_VARIABLE.to_owned(), self.cx.target.to_string().into());
        let request = BuildRequest {
            token,
            image: job.image,
            environment_type: job.environment_type,
            registry_credentials: job.registry_credentials,
            buildspec: job.buildspec,
            variables: job.variables,
        };
        self.cx.hold().await?;
        Ok(self.cx.cloud.builds.start(&request).await?)
    }

    /// `None` if no build holds up the drops.
    pub(super) async fn continue_build(&mut self) -> Result<Option<Next>> {
        let Some(build) = self.state.build.clone() else { return Ok(None) };
        let (cloud, store) = (self.cx.cloud, self.cx.store);
        let reason = match if_allowed(cloud.builds.status(&build.id).await)? {
            Some(BuildStatus::Running) => return Ok(Some(Next::look_later(self.cx, build.since))),
            Some(BuildStatus::Succeeded)
                if cloud.objects.head(&store.object(&build.output)).await?.is_some() =>
            {
                self.state.build = None;
                return Ok(None);
            }
            Some(BuildStatus::Succeeded) => "it left no output".to_owned(),
            Some(BuildStatus::Failed(reason)) => reason,
            None => "CodeBuild does not know it".to_owned(),
        };
        // Whatever a failed build has left must not pass for a result.
        self.cx.hold().await?;
        cloud.objects.delete(&store.object(&build.output)).await?;
        let log = cloud.objects.get(&store.object(&build.log), LARGEST_LOG).await?;
        let end = log
            .map(|log| end_of(&String::from_utf8_lossy(&log.body)))
            .filter(|end| !end.is_empty());
        self.live().await?;
        let detail =
            self.cx.scrub(&end.map_or(reason, |end| format!("the end of its log:\n{end}")));
        let failure = Failure::new(
            ErrorCode::BuildFailed,
            format!("the build of {:?} failed; {detail}", build.drop.key),
        );
        self.end_build(build.drop, State::Failed, failure).await?;
        Ok(Some(Next::Again))
    }

    /// Answers the deployment that it would have become.
    pub async fn cancel_build(&mut self) -> Result<Option<String>> {
        let Some(build) = self.state.build.clone() else { return Ok(None) };
        self.cx.hold().await?;
        if_allowed(self.cx.cloud.builds.stop(&build.id).await)?;
        self.end_build(
            build.drop,
            State::Rejected,
            Failure::new(ErrorCode::Cancelled, "its build was cancelled"),
        )
        .await
        .map(Some)
    }

    async fn end_build(&mut self, drop: DropRef, state: State, failure: Failure) -> Result<String> {
        self.state.build = None;
        self.state.consumed.insert(drop.version_id.clone());
        let report = self.open_report(Cause::Drop, vec![drop]);
        let id = report.deployment.clone();
        self.add_to_history(DeploymentReport { state, error: Some(failure), ..report });
        self.save().await?;
        Ok(id)
    }
}

fn end_of(log: &str) -> String {
    let lines: Vec<_> = log.trim_end().lines().collect();
    let last = lines[lines.len().saturating_sub(LOG_LINES)..].iter();
    last.map(|line| line.chars().take(LOG_LINE_LENGTH).collect::<String>())
        .collect::<Vec<_>>()
        .join("\n")
}
