//! What `push` and `plan` share: reading a project, and finding its deployers.

use std::sync::Arc;

use hotdrop_bundle::Bundle;
use hotdrop_client::{Deployer, Deployers, Error, Result, project::Project};
use hotdrop_protocol::ErrorCode;

use crate::{
    args::Global,
    output::{Output, plain},
};

/// Bundles the project, and prints its notes and warnings. Nothing is uploaded.
pub async fn prepare(
    project: &Project,
    global: &Global,
    output: &Arc<Output>,
) -> Result<(Deployers, Bundle)> {
    let settings = global.settings();
    let mut opened = project.open(&settings)?;
    // These come before the connection, because they may explain why it fails.
    opened.note().iter().for_each(|note| output.note(&plain(note)));
    opened.take_warnings().iter().for_each(|warning| output.warn(warning));
    let deployers = Deployers::connect(&settings, &opened, output.clone()).await?;
    output.activity("packaging".to_owned());
    let bundle = opened.bundle(&deployers).await?;
    bundle.warnings.iter().for_each(|warning| output.warn(warning));
    Ok((deployers, bundle))
}

pub fn spans_regions(bundle: &Bundle) -> bool {
    bundle.places.windows(2).any(|pair| pair[0].region != pair[1].region)
}

/// One deployer drives all of an app's members.
pub fn deployer_of_app<'d>(deployers: &'d Deployers, bundle: &Bundle) -> Result<&'d Deployer> {
    match bundle.places.first() {
        Some(place) if !spans_regions(bundle) => deployers.in_region(&place.region),
        Some(_) => Err(Error::new(
            ErrorCode::Usage,
            "an app must be in one region, but these stacks are in several",
        )
        .with_hint("choose one region's stacks with `--stack`, and make an app of each")),
        None => {
            Err(Error::new(ErrorCode::InvalidProject, "none of the chosen stacks has a resource"))
        }
    }
}

/// A warning, if the user has chosen no stacks of a CDK app that has more than one Stage.
pub fn several_stages(project: &Project, bundle: &Bundle) -> Option<String> {
    let mut stages = Vec::new();
    for stage in bundle.places.iter().filter_map(|place| place.stage.as_deref()) {
        if !stages.contains(&stage) {
            stages.push(stage);
        }
    }
    let [first, _, ..] = stages[..] else { return None };
    project.stacks.is_empty().then(|| {
        format!(
            "the app has several Stages ({}), and a push deploys them all; choose one with \
             `--stack '{first}/*'`, or all with `--stack '**'`",
            stages.join(", ")
        )
    })
}
