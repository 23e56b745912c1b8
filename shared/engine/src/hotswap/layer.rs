//! Publishes layer versions. Their undo is to be deleted as garbage.

use hotdrop_plan::LayerRef;
use hotdrop_protocol::function::Setting;
use hotdrop_store::swap::{LayerStep, SwapRun};

use super::attempt::{Attempt, Outcome, in_parallel};
use crate::{Error, Result};

pub async fn publish_all(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let waiting = run.layers.iter_mut().filter(|step| step.arn.is_none());
    let outcome = in_parallel(waiting.map(|step| publish(attempt, step)).collect()).await?;
    if outcome == Outcome::Done {
        point_functions_at_them(run)?;
    }
    Ok(outcome)
}

async fn publish(attempt: Attempt<'_>, step: &mut LayerStep) -> Result<Outcome> {
    let lambda = attempt.cx.change_functions().await?;
    Ok(match lambda.publish_layer(&step.publish.layer).await {
        Ok(arn) => {
            step.arn = Some(arn.into());
            Outcome::Done
        }
        Err(error) => attempt.after_error(&step.publish.path, &error),
    })
}

fn point_functions_at_them(run: &mut SwapRun) -> Result<()> {
    let arn = |layer: LayerRef| match layer {
        LayerRef::Arn(arn) => Some(arn),
        LayerRef::Published(path) => {
            run.layers.iter().find(|step| step.publish.path == path)?.arn.clone().map(String::from)
        }
    };
    for step in &mut run.functions {
        if let Some(layers) = step.layers.take() {
            let arns = layers.into_iter().map(arn).collect::<Option<_>>();
            let arns =
                arns.ok_or(Error::Inconsistent("a function uses a layer that is not published"))?;
            step.forward.settings.push(Setting::Layers(arns));
        }
    }
    Ok(())
}
