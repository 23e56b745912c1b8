//! What a new build does to show the old one that it works.

use std::time::Duration;

use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{ErrorCode, Target, handler::Handler};
use jiff::Timestamp;

use crate::{
    Error, Result,
    deployer::Deployer,
    installation, releases, targets,
    worker::{self, Trigger},
};

impl Deployer {
    /// Reads the stored state and calls each service, as far as the handler's role is meant to.
    pub async fn check(&self, handler: Handler, time_limit: Duration) -> Result<()> {
        match handler {
            Handler::Provider => {
                self.cloud.objects.list_folders(self.store.bucket(), "providers/").await?;
                return Ok(());
            }
            Handler::Schedule => {
                self.targets_to_sweep().await?;
            }
            _ => self.check_engine(handler, time_limit).await?,
        }
        Ok(self
            .cloud
            .signals
            .wake(&installation::idle_wake(&self.installation), Duration::ZERO)
            .await?)
    }

    async fn check_engine(&self, handler: Handler, time_limit: Duration) -> Result<()> {
        let deadline = worker::deadline_within(time_limit);
        // A damaged state concerns only its own target. But a state in a newer format shows that
        // this build is too old.
        let blocks =
            self.statuses(deadline).await?.targets.into_iter().filter_map(|status| status.blocked);
        if let Some(blocked) =
            blocks.into_iter().find(|blocked| blocked.cause.code == ErrorCode::NewerFormat)
        {
            return Err(blocked.cause.into());
        }
        let (cx, state) = self.reader(&Target::Deployer, deadline).await?;
        futures::try_join!(cx.stack(), cx.listing())?;
        if let Some(live) = releases::load_live(&cx, &state.record).await? {
            targets::kind_of(cx.target)?.plan(&cx, &state.record, &live, None).await?;
        }
        let function =
            self.cloud.functions.get(&self.installation.function_of(handler), None).await?;
        function.ok_or(Error::Inconsistent("the handler cannot find its own function"))?;
        let key = format!("transient/check/{}", handler.name());
        self.store.put_document(&key, &cx.now(), Condition::Always).await?;
        self.store.document::<Timestamp>(&key).await?;
        self.advance(
            &installation::idle_wake(&self.installation).target,
            Trigger::Upload(Vec::new()),
            time_limit,
        )
        .await
    }

    /// The old build has uploaded this proof, and waits to see that the upload was heard of.
    pub async fn answer_proof(&self, token: u64) -> Result<()> {
        Ok(self.store.put(&installation::proof_answer(token), "".into()).await?)
    }
}
