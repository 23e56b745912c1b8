//! The stack of the role that CloudFormation uses when the deployer deploys itself.

use hotdrop_aws::Aws;
use hotdrop_client::{Error, Result};
use hotdrop_cloud::stacks::{Stack, TemplateSource};
use hotdrop_protocol::ErrorCode;
use hotdrop_waiters::stack::StackCondition;

use super::DeployerStack;

const TEMPLATE: &str = include_str!("../../../../self-role.yaml");

pub(super) fn was_never_created(stack: &Stack) -> bool {
    matches!(
        StackCondition::of(&stack.status),
        StackCondition::NeverCreated | StackCondition::Shell
    )
}

fn is_ours(stack: &Stack) -> bool {
    stack.outputs.contains_key("SelfDeployRole") || was_never_created(stack)
}

pub async fn deploy(aws: &Aws, deployer_name: &str) -> Result<()> {
    let name = hotdrop_engine::self_role_stack(deployer_name);
    let role_stack = DeployerStack { aws, name: &name };
    let exists = match role_stack.at_rest(None).await? {
        Some(stack) if !is_ours(&stack) => {
            let message = format!("the stack {name} exists, and is not a deployer's");
            return Err(Error::new(ErrorCode::NameTaken, message)
                .with_hint("choose another name with `--name`"));
        }
        Some(stack) if was_never_created(&stack) => {
            role_stack.delete(&stack).await.map(|()| false)?
        }
        stack => stack.is_some(),
    };
    let parameters = [("Deployer".to_owned(), deployer_name.into())].into();
    role_stack
        .deploy(&role_stack.request(!exists, TemplateSource::Body(TEMPLATE.into()), parameters))
        .await
        .map(drop)
}

pub async fn delete(aws: &Aws, deployer_name: &str) -> Result<()> {
    let name = hotdrop_engine::self_role_stack(deployer_name);
    let role_stack = DeployerStack { aws, name: &name };
    match role_stack.at_rest(None).await?.filter(is_ours) {
        Some(stack) => role_stack.delete(&stack).await,
        None => Ok(()),
    }
}
