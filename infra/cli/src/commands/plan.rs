//! `plan`, `diff` and `rollback --dry-run`, which show the same document.

use std::{collections::BTreeMap, sync::Arc};

use hotdrop_bundle::Bundle;
use hotdrop_client::{
    Client, Error, Result, ask,
    project::{Project, read_text},
};
use hotdrop_protocol::{
    ErrorCode, Secret, Target,
    command::Command,
    plan::{PlanReport, RollbackPlan, Route},
};
use serde::Serialize;
use serde_json::json;

use super::{Outcome, engine_error, project};
use crate::{
    args::{Diff, Global, PlanFormat},
    output::{Output, Tone, plain},
};

#[derive(Serialize)]
struct StackPlan {
    target: Target,
    region: String,
    #[serde(flatten)]
    plan: PlanReport,
}

/// The plan of a whole app: its slowest route, all of its changes, and each stack's own plan.
#[derive(Serialize)]
struct AppPlan<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Target>,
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

pub async fn plan(
    given: &Project,
    app: Option<Target>,
    format: PlanFormat,
    exit_code: bool,
    global: &Global,
    output: &Arc<Output>,
) -> Result<Outcome> {
    if given.is_zip() {
        return Err(no_plan_for_a_zip(given));
    }
    let (deployers, bundle) = project::prepare(given, global, output).await?;
    project::several_stages(given, &bundle).iter().for_each(|warning| output.warn(warning));
    let spans_regions = project::spans_regions(&bundle);
    if let Some(app) = &app {
        warn_of_unlisted(
            &project::deployer_of_app(&deployers, &bundle)?.client,
            app,
            &bundle,
            output,
        )
        .await;
    }
    let mut plans = Vec::new();
    for (stack, place) in bundle.stacks.into_iter().zip(bundle.places) {
        let (target, deployer) = (stack.target.clone(), deployers.in_region(&place.region)?);
        output.set_flags(deployer.flags.clone());
        output.activity(format!("{target}: planning"));
        let plan = hotdrop_client::plan::plan(&deployer.client, stack).await?;
        plans.push(StackPlan { target, region: place.region, plan });
    }
    let title = |StackPlan { target, region, .. }: &StackPlan| match spans_regions {
        true => format!("{target} in {region}"),
        false => target.to_string(),
    };
    let whole = whole_plan(&plans);
    let summary = app.as_ref().map(|app| format!("{app}: {}", way_of_release(whole.route)));
    let document = match &plans[..] {
        [only] if app.is_none() => json!(only),
        _ => json!(AppPlan { target: app, whole, stacks: &plans }),
    };
    match format {
        PlanFormat::Markdown if !output.json => {
            let pages = plans
                .iter()
                .map(|stack| hotdrop_plan::markdown::render(&title(stack), &stack.plan));
            output.text(
                &summary
                    .map(|line| line + "\n")
                    .into_iter()
                    .chain(pages)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        PlanFormat::Json | PlanFormat::Markdown => output.document(&document),
        PlanFormat::Text => output.result(&document, |paint| {
            let pages = plans.iter().map(|stack| {
                let page = hotdrop_plan::text::render(&stack.plan, paint.0);
                format!("{}\n{page}", paint.tone(Tone::Strong, title(stack)))
            });
            pages.chain(summary).collect::<Vec<_>>().join("\n")
        }),
    }
    let would_change = plans.iter().any(|stack| stack.plan.changes_anything());
    Ok(if exit_code && would_change { Outcome::WouldChange } else { Outcome::Success })
}

fn way_of_release(route: Route) -> &'static str {
    match route {
        Route::Noop => "nothing that runs changes.",
        Route::Hotswap => "no alias moves until every member is updated and probed.",
        Route::ChangeSet => "the members go live in their order, and are rolled back if one fails.",
    }
}

/// A viewer may not read the policy, and gets no warning.
async fn warn_of_unlisted(client: &Client, app: &Target, bundle: &Bundle, output: &Output) {
    let Ok(Some(listed)) = hotdrop_client::app::listed_members(client, app).await else { return };
    for stack in bundle.stacks.iter().filter(|stack| !listed.contains(&stack.target)) {
        let member = &stack.target;
        output.warn(&format!("the policy does not list {member} in the `members` of {app}, so a push would be refused"));
    }
}

fn whole_plan(stacks: &[StackPlan]) -> PlanReport {
    let mut whole = PlanReport::new(Route::Noop, Vec::new());
    for stack in stacks {
        whole.add_summary_of(stack.plan.clone());
    }
    whole
}

pub async fn rollback(client: &Client, command: &Command, output: &Output) -> Result<Outcome> {
    let planned: RollbackPlan = ask(client, command).await?;
    let RollbackPlan { target, release, meta, plan } = &planned;
    output.result(&planned, |paint| {
        let headline = paint
            .tone(Tone::Strong, format!("{target} would return to release {}", plain(release)));
        let from = if meta.is_empty() {
            String::new()
        } else {
            format!("From: {}\n", plain(&meta.summary()))
        };
        format!("{headline}\n{from}{}", hotdrop_plan::text::render(plan, paint.0))
    });
    Ok(Outcome::Success)
}

fn no_plan_for_a_zip(project: &Project) -> Error {
    if project.target == Some(Target::Deployer) {
        return Error::new(ErrorCode::Usage, "a build of the deployer has no plan to show")
            .with_hint("`hotdrop push` hotswaps it, once it has passed its probes");
    }
    let message = "a zip has no plan to show: it replaces the code of one function or layer, and nothing else";
    Error::new(ErrorCode::Usage, message).with_hint(
        "`hotdrop push` with the same arguments deploys it, and `hotdrop rollback` undoes that",
    )
}
