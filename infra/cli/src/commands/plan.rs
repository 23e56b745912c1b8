//! `plan` and `diff`, which show the same document.

use std::collections::BTreeMap;

use hotdrop_client::{
    Client, Error, Result,
    project::{Project, read_text},
};
use hotdrop_protocol::{
    ErrorCode, Secret, Target,
    plan::{PlanReport, Route},
};
use serde::Serialize;

use super::{Outcome, engine_error, push::bundle};
use crate::{
    args::Diff,
    output::{Output, Tone},
};

#[derive(Serialize)]
struct StackPlan {
    target: Target,
    #[serde(flatten)]
    plan: PlanReport,
}

/// The plan of a whole app: its slowest route, all of its changes, and each stack's own plan.
#[derive(Serialize)]
struct AppPlan<'a> {
    #[serde(flatten)]
    whole: PlanReport,
    stacks: &'a [StackPlan],
}

pub fn diff(files: &Diff, output: &Output) -> Result<Outcome> {
    let parameters = |arguments: &[String]| -> Result<BTreeMap<String, Secret>> {
        let given = hotdrop_bundle::parse_parameters(arguments)?.parameters;
        Ok(given.into_iter().map(|(name, value)| (name, value.into())).collect())
    };
    let (old, new) = (
        read_text(&files.old, ErrorCode::InvalidTemplate)?,
        read_text(&files.new, ErrorCode::InvalidTemplate)?,
    );
    let [old, new] = hotdrop_plan::releases_to_diff(
        old,
        new,
        parameters(&files.parameter)?,
        parameters(&files.old_parameter)?,
    );
    let compared = hotdrop_plan::diff_files(&old, &new, hotdrop_bundle::read_if_present)
        .map_err(engine_error)?;
    for name in old.parameters.keys().filter(|name| !compared.declares(name)) {
        output
            .warn(&format!("neither template declares the parameter {name:?}; check its spelling"));
    }
    output.result(&compared.report, |paint| hotdrop_plan::text::render(&compared.report, paint.0));
    // The process ends now, which frees the templates at once.
    std::mem::forget(compared);
    Ok(Outcome::Success)
}

pub async fn plan(client: &Client, project: &Project, output: &Output) -> Result<Outcome> {
    if project.is_deployer_build() {
        return Err(Error::new(ErrorCode::Usage, "a build of the deployer has no plan to show")
            .with_hint("`hotdrop push` hotswaps it, once it has passed its probes"));
    }
    let mut plans = Vec::new();
    for stack in bundle(client, project, output)?.stacks {
        let target = stack.target.clone();
        output.activity(format!("{target}: planning"));
        let plan = hotdrop_client::plan::plan(client, stack).await?;
        plans.push(StackPlan { target, plan });
    }
    let text = |paint: crate::output::Paint| {
        let render = |StackPlan { target, plan }: &StackPlan| {
            format!(
                "{}\n{}",
                paint.tone(Tone::Strong, target),
                hotdrop_plan::text::render(plan, paint.0)
            )
        };
        plans.iter().map(render).collect::<Vec<_>>().join("\n")
    };
    if let [only] = &plans[..] {
        output.result(only, text);
    } else {
        let route = plans.iter().map(|stack| stack.plan.route).max().unwrap_or(Route::Noop);
        let whole = PlanReport {
            warnings: plans.iter().flat_map(|stack| stack.plan.warnings.clone()).collect(),
            ..PlanReport::new(
                route,
                plans.iter().flat_map(|stack| stack.plan.changes.clone()).collect(),
            )
        };
        output.result(&AppPlan { whole, stacks: &plans }, text);
    }
    Ok(Outcome::Success)
}
