//! Sets a stack's termination protection. It is a deployment's last call, so it never needs an undo.

use hotdrop_protocol::{plan::Warning, report::State};
use hotdrop_store::{
    deployment::{Deployment, Phase},
    record::Record,
};

use crate::{Result, context::Writer, targets};

/// The deployment's ending is journalled only after this call, so if the worker dies here, the next
/// worker repeats it.
pub async fn set_after_success(
    cx: &Writer<'_>,
    record: &Record,
    deployment: &mut Deployment,
) -> Result<()> {
    let has_succeeded = matches!(deployment.phase(), Phase::Ending { state: State::Succeeded, .. })
        && !deployment.goal.is_revert();
    let (true, Some(plan), Some(stack)) = (has_succeeded, &mut deployment.plan, &record.stack)
    else {
        return Ok(());
    };
    let Some(is_on) = targets::planned_protection(plan) else { return Ok(()) };
    // The release is live, so a failure here is no failure of the deployment.
    if let Err(error) = cx.change_stacks().await?.set_termination_protection(&stack.id, is_on).await
    {
        let cause = cx.failure_of(&error);
        plan.warnings.push(Warning {
            code: "protection_not_set".to_owned(),
            message: format!(
                "termination protection could not be changed; push again to retry: {cause}"
            ),
        });
    }
    Ok(())
}
