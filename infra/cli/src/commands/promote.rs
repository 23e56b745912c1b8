//! Carries a live build to another target, and follows its deployment there.

use std::sync::Arc;

use hotdrop_client::{
    Client, Result, Settings,
    promote::{self, Promotion},
    push::Pushed,
    shell_flags,
};
use hotdrop_protocol::{ErrorCode, report::Status};
use serde_json::json;

use super::{Outcome, connect, push};
use crate::{
    args::{Global, Promote},
    output::Output,
};

pub async fn promote(options: Promote, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    let promotion = Promotion {
        source: options.target,
        destination: options.to,
        renamed: options.member.into_iter().collect(),
        soak: options.require_soak.map(|period| period.0),
        parameters: hotdrop_bundle::parse_parameters(&options.parameter)?.parameters,
    };
    let from = connect(global, output).await?;
    let flags = shell_flags(&[
        ("--name", options.to_name.as_deref()),
        ("--region", options.to_region.as_deref()),
        ("--profile", options.to_profile.as_deref()),
    ]);
    let settings = Settings {
        name: options.to_name.unwrap_or_else(|| global.name.clone()),
        region: options.to_region.or_else(|| global.region.clone()),
        profile: options.to_profile.or_else(|| global.profile.clone()),
        ..global.settings()
    };
    let to = match Client::connect(&settings, output.clone()).await {
        Err(error) if error.failure.code == ErrorCode::NoRegion => {
            let region = Some(from.region().to_owned());
            Client::connect(&Settings { region, ..settings }, output.clone()).await
        }
        connected => connected,
    };
    let to = to.map_err(|error| {
        error.with_hint(
            "this error comes from the destination; check `--to-profile`, `--to-region` and `--to-name`",
        )
    })?;

    output.activity(format!("{}: reading its build", promotion.source));
    let carried = promote::prepare(&from, &to, &promotion).await?;
    for member in &carried.origin.changed_members {
        output.warn(&format!(
            "{member} has changed since the app's release, and is promoted as it runs now"
        ));
    }
    output.set_flags(flags);
    let pushed = carried.deploy(&to, push::until(options.no_wait)).await?;
    let place = to.place()?;
    let mut document = push::document(&pushed, place.region);
    document["promoted"] = json!(carried.origin);
    output.result(&document, |_| {
        format!("{} (in {}, {})", push::line(&pushed), place.account, place.region)
    });
    let outcome = push::outcome(&pushed, output);
    if lacks_a_parameter(&pushed) {
        output.hint("`--parameter NAME=VALUE` gives the destination a value");
    }
    Ok(outcome)
}

fn lacks_a_parameter(pushed: &Pushed) -> bool {
    let Pushed::Followed(followed) = pushed else { return false };
    let Status { deployment, error, recent, .. } = &followed.status;
    let ours = recent.iter().filter(|report| Some(&report.deployment) == deployment.as_ref());
    let of_members = ours.flat_map(|report| &report.members).flat_map(|member| &member.error);
    error.iter().chain(of_members).any(|failure| failure.code == ErrorCode::InvalidParameter)
}
