//! Carries a live build to another target, and follows its deployment there.

use std::sync::Arc;

use hotdrop_client::{
    Client, Result, Settings,
    promote::{self, Promotion},
    shell_flags,
};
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
        // Another profile may name another region, which nobody has asked for.
        region: options.to_region.or_else(|| Some(from.region().to_owned())),
        profile: options.to_profile.or_else(|| global.profile.clone()),
        ..global.settings()
    };
    let to = Client::connect(&settings, output.clone()).await.map_err(|error| {
        error.with_hint("this is the destination; check `--to-name`, `--to-region` and `--to-profile`, or run `hotdrop install` there")
    })?;

    output.activity(format!("{}: reading its build", promotion.source));
    let carried = promote::prepare(&from, &to, &promotion).await?;
    output.set_flags(flags);
    let pushed = carried.deploy(&to, push::until(options.no_wait)).await?;
    let place = to.place()?;
    let mut document = push::document(&pushed, place.region);
    document["promoted"] = json!(carried.origin);
    output.result(&document, |_| {
        format!("{} (in {}, {})", push::line(&pushed), place.account, place.region)
    });
    Ok(push::outcome(&pushed, output))
}
