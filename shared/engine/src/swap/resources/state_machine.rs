use async_trait::async_trait;
use hotdrop_plan::{Wanted, is_same_definition};
use hotdrop_protocol::Secret;

use super::Executor;
use crate::{Result, context::Context, drift::DELETED};

pub struct Definition<'a> {
    pub arn: &'a str,
    pub definition: &'a Secret,
}

#[async_trait]
impl Executor for Definition<'_> {
    async fn current(&self, cx: &Context<'_>) -> Result<Option<Wanted>> {
        Ok(cx.cloud.state_machines.definition(self.arn).await?.map(Wanted::StateMachineDefinition))
    }

    async fn drift(&self, cx: &Context<'_>) -> Result<Vec<String>> {
        Ok(match cx.cloud.state_machines.definition(self.arn).await? {
            None => vec![DELETED.to_owned()],
            Some(live) if is_same_definition(&live, self.definition) => Vec::new(),
            Some(_) => vec!["Definition".to_owned()],
        })
    }

    async fn apply(&self, cx: &Context<'_>, _: bool) -> Result<()> {
        Ok(cx.cloud.state_machines.update_definition(self.arn, self.definition).await?)
    }
}
