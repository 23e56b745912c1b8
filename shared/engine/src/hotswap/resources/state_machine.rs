//! A state machine's definition.

use hotdrop_plan::{Wanted, is_same_definition};
use hotdrop_protocol::Secret;
use hotdrop_store::swap::{Output, Wave};
use hotdrop_waiters::Verdict;

use super::{Swappable, Task};
use crate::{
    Result,
    context::{Reader, Writer},
    hotswap::update::DELETED,
};

pub struct StateMachine;

impl Swappable for StateMachine {
    type Want = Secret;
    type Progress = ();

    const WAVE: Wave = Wave::Prepare;

    async fn read(cx: &Reader<'_>, arn: &str) -> Result<Option<Wanted>> {
        Ok(cx.state_machines.definition(arn).await?.map(Wanted::StateMachineDefinition))
    }

    async fn drift(cx: &Reader<'_>, arn: &str, definition: &Secret) -> Result<Vec<String>> {
        Ok(match cx.state_machines.definition(arn).await? {
            None => vec![DELETED.to_owned()],
            Some(live) if is_same_definition(&live, definition) => Vec::new(),
            Some(_) => vec!["Definition".to_owned()],
        })
    }

    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Secret>,
        (): &mut (),
    ) -> Result<Verdict<Output>> {
        cx.change_state_machines().await?.update_definition(task.id, task.want).await?;
        Ok(Verdict::Done(Output::new()))
    }
}
