use async_trait::async_trait;
use hotdrop_cloud::{Result, state_machines::StateMachines};
use hotdrop_protocol::Secret;

use crate::{Aws, error::SdkResult};

#[async_trait]
impl StateMachines for Aws {
    async fn definition(&self, arn: &str) -> Result<Option<Secret>> {
        match self
            .sfn()
            .describe_state_machine()
            .state_machine_arn(arn)
            .send()
            .await
            .called("DescribeStateMachine")
        {
            Err(error) if error.code == "StateMachineDoesNotExist" => Ok(None),
            found => Ok(Some(found?.definition.into())),
        }
    }

    async fn update_definition(&self, arn: &str, definition: &Secret) -> Result<()> {
        let request = self
            .sfn()
            .update_state_machine()
            .state_machine_arn(arn)
            .definition(definition.expose());
        request.send().await.called("UpdateStateMachine").map(drop)
    }
}
