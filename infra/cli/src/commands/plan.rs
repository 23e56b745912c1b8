//! `plan` and `diff`, which show the same document.

use std::collections::BTreeMap;

use hotdrop_bundle::StackBundle;
use hotdrop_protocol::{
    ErrorCode, Secret, Target,
    command::{Command, Document, PlanRequest},
    plan::{PlanReport, Route},
};
use serde::Serialize;

use super::{project::bundle, read_text};
use crate::{
    args::{Diff, Project},
    connection::Connection,
    error::Result,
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

pub fn diff(files: &Diff, output: &Output) -> Result<bool> {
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
        .map_err(hotdrop_engine::Error::from)?;
    for name in old.parameters.keys().filter(|name| !compared.declares(name)) {
        output
            .warn(&format!("neither template declares the parameter {name:?}; check its spelling"));
    }
    output.result(&compared.report, |paint| hotdrop_plan::text::render(&compared.report, paint.0));
    // The process ends now, which frees the templates at once.
    std::mem::forget(compared);
    Ok(true)
}

pub async fn plan(connection: &Connection, project: &Project, output: &Output) -> Result<bool> {
    if super::own_project::is_build(project) {
        return Err(crate::error::Error::new(
            ErrorCode::Usage,
            "a build of the deployer has no plan to show",
        )
        .with_hint("`hotdrop push` hotswaps it, once it has passed its probes"));
    }
    let mut plans = Vec::new();
    for stack in bundle(connection, project, output)?.stacks {
        let target = stack.target.clone();
        output.activity(format!("{target}: planning"));
        let plan = connection
            .ask(&Command::Plan(Box::new(request(stack, &connection.drop_bucket))))
            .await?;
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
    Ok(true)
}

/// Nothing is uploaded for a plan, so the deployer is told what `push` would have put where.
fn request(stack: StackBundle, drop_bucket: &str) -> PlanRequest {
    let prefix = stack.target.drop_prefix();
    let hashes: BTreeMap<_, _> =
        stack.artifacts.iter().map(|file| (&file.key, &file.sha256_base64)).collect();
    let dropped =
        hashes.iter().map(|(key, hash)| (format!("{drop_bucket}/{prefix}{key}"), (*hash).clone()));
    let copied = stack.release.assets.iter().filter_map(|asset| {
        Some((format!("{}/{}", asset.bucket, asset.key), (*hashes.get(&asset.source)?).clone()))
    });
    PlanRequest {
        uploads: dropped.chain(copied).collect(),
        target: stack.target,
        template: Document(stack.template.text.expose().into()),
        file_name: Some(stack.template.name),
        parameters: stack.release.parameters,
        tags: stack.release.tags,
        nested: stack.nested,
    }
}
