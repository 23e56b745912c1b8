//! Uploads a project and follows its deployments.

use std::sync::Arc;

use hotdrop_bundle::{Bundle, Place, StackBundle};
use hotdrop_client::{
    Deployers, Error, Result,
    app::{self, Member},
    origin,
    project::Project,
    push::{self, Pushed, Until},
};
use hotdrop_protocol::{ErrorCode, Target, meta::DropMetadata, report::State};
use serde_json::{Value, json};

use super::{
    Outcome,
    ending::{self, Awaited},
    project,
};
use crate::{
    args::Global,
    output::{Output, Paint},
    render,
};

pub async fn push(
    given: &Project,
    app: Option<Target>,
    meta: &[(String, String)],
    no_wait: bool,
    global: &Global,
    output: &Arc<Output>,
) -> Result<Outcome> {
    let (meta, (deployers, bundle)) = futures::try_join!(
        origin::meta(meta, &given.path),
        project::prepare(given, global, output)
    )?;
    announce(given, &bundle, output).await?;
    let metadata = meta.into();
    if let Some(app) = app {
        return push_app(&app, &deployers, &bundle, &metadata, no_wait, output).await;
    }

    let mut pushed = Vec::new();
    let ended = push_in_order(&deployers, &bundle, &metadata, no_wait, &mut pushed, output).await;
    let tried = pushed.len() + usize::from(ended.is_err());
    let skipped: Vec<_> = bundle.stacks.iter().zip(&bundle.places).skip(tried).collect();
    let spans_regions = project::spans_regions(&bundle);
    let in_region = |place: &Place| match spans_regions {
        true => format!(" (in {})", place.region),
        false => String::new(),
    };
    if !skipped.is_empty() {
        let name =
            |&(stack, place): &(&StackBundle, _)| format!("{}{}", stack.target, in_region(place));
        let names: Vec<_> = skipped.iter().map(name).collect();
        output.warn(&format!(
            "skipped, since an earlier stack has not succeeded: {}",
            names.join(", ")
        ));
    }
    ended?;

    let placed = || pushed.iter().zip(&bundle.places);
    let document = |(pushed, place): (_, &Place)| document(pushed, &place.region);
    let mut whole = placed().next_back().map_or_else(|| json!({}), document);
    if bundle.stacks.len() != 1 {
        whole["stacks"] = placed().map(document).collect();
        whole["skipped"] = (skipped.iter())
            .map(|(stack, place)| json!({"target": stack.target, "region": place.region}))
            .collect();
    }
    let lines = placed().map(|(pushed, place)| format!("{}{}", line(pushed), in_region(place)));
    output.result(&whole, |_| lines.collect::<Vec<_>>().join("\n"));
    Ok(pushed.last().map_or(Outcome::Success, |last| outcome(last, output)))
}

async fn push_app(
    app: &Target,
    deployers: &Deployers,
    bundle: &Bundle,
    metadata: &DropMetadata,
    no_wait: bool,
    output: &Output,
) -> Result<Outcome> {
    let deployer = project::deployer_of_app(deployers, bundle)?;
    output.set_flags(deployer.flags.clone());
    let members = Member::all(&bundle.stacks, &bundle.places);
    let pushed = app::push(&deployer.client, app, &members, metadata, until(no_wait)).await?;
    output.result(&document(&pushed, deployer.client.region()), |_| line(&pushed));
    Ok(outcome(&pushed, output))
}

pub(super) fn until(no_wait: bool) -> Until {
    if no_wait { Until::Dropped } else { Until::Deployed }
}

/// Explains a failure on stderr.
pub(super) fn outcome(pushed: &Pushed, output: &Output) -> Outcome {
    match pushed {
        Pushed::Followed(followed) if !followed.has_succeeded() => {
            ending::explain_failure(followed, Awaited::Drop, output);
            Outcome::Failure
        }
        _ => Outcome::Success,
    }
}

/// Lists the stacks of a CDK app, and asks before it deploys several Stages that nobody has chosen.
async fn announce(given: &Project, bundle: &Bundle, output: &Output) -> Result<()> {
    let mut rows = vec![render::row([&"TARGET", &"REGION", &"CDK PATH"])];
    rows.extend(bundle.stacks.iter().zip(&bundle.places).filter_map(|(stack, place)| {
        Some(render::row([&stack.target, &place.region, place.construct_path.as_ref()?]))
    }));
    if rows.len() > 1 {
        let table = render::table(&rows, Paint(false));
        let indented: String = table.lines().map(|line| format!("\n  {line}")).collect();
        output.note(&format!("To be deployed, in this order:{indented}"));
    }
    let Some(warning) = project::several_stages(given, bundle) else { return Ok(()) };
    output.warn(&warning);
    if output.is_attended() && !output.confirm("Deploy all of these Stages?").await {
        return Err(Error::new(ErrorCode::NotConfirmed, "nothing was deployed")
            .with_hint("`--stack` chooses the stacks to deploy"));
    }
    Ok(())
}

/// Stops at the first stack that does not succeed, since later ones may depend on it.
async fn push_in_order(
    deployers: &Deployers,
    bundle: &Bundle,
    metadata: &DropMetadata,
    no_wait: bool,
    pushed: &mut Vec<Pushed>,
    output: &Output,
) -> Result<()> {
    let spans_regions = project::spans_regions(bundle);
    for (index, (stack, place)) in bundle.stacks.iter().zip(&bundle.places).enumerate() {
        let deployer = deployers.in_region(&place.region)?;
        output.set_flags(deployer.flags.clone());
        if spans_regions {
            output.step(&format!("{}: goes to {}", stack.target, place.region));
        }
        // Stacks before the last are always followed, because a later stack may read their exports.
        let is_last = index + 1 == bundle.stacks.len();
        let outcome =
            push::push(&deployer.client, stack, metadata, until(no_wait && is_last)).await?;
        let has_failed =
            matches!(&outcome, Pushed::Followed(followed) if !followed.has_succeeded());
        pushed.push(outcome);
        if has_failed {
            break;
        }
    }
    Ok(())
}

pub(super) fn document(pushed: &Pushed, region: &str) -> Value {
    let mut document = match pushed {
        Pushed::Dropped { target, drop } => {
            json!({"target": target, "drops": [drop], "state": State::Queued})
        }
        Pushed::Followed(followed) => ending::document(followed, Awaited::Drop),
    };
    document["region"] = region.into();
    document
}

pub(super) fn line(pushed: &Pushed) -> String {
    match pushed {
        Pushed::Dropped { target, .. } => format!("{target}: dropped"),
        Pushed::Followed(followed) => render::live(&followed.status),
    }
}
