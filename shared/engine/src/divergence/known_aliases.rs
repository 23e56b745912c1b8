//! Records aliases' revisions ahead of the next hotswap, for which each read would cost one of
//! Lambda's few shared calls.

use hotdrop_cloud::functions::Routing;
use hotdrop_plan::VersionRef;
use hotdrop_protocol::policy::Strategy;
use hotdrop_store::{
    record::{KnownAlias, Record},
    swap::SwapRun,
};

use crate::{Result, context::Reader, flow::Flow, releases};

/// About a second's worth, after which a new drop goes first.
const READS_IN_A_ROW: usize = 12;

pub fn remember_aliases(record: &mut Record, run: &SwapRun) {
    for step in run.aliases.iter().filter(|step| step.sent || step.at.is_some()) {
        remember_alias(record, &step.to.path, step.at.as_ref(), &step.revision);
    }
}

fn remember_alias(record: &mut Record, path: &str, routing: Option<&Routing>, revision: &str) {
    let known = &mut record.aliases;
    match routing {
        Some(Routing { version, extra: None }) => {
            let (version, revision) = (version.clone(), revision.to_owned());
            known.insert(path.into(), KnownAlias { version, revision })
        }
        _ => known.remove(path),
    };
}

/// Reads those that a stack operation has made or moved. `Again` if an upload has come between.
pub async fn learn_aliases(cx: &Reader<'_>, record: &mut Record) -> Result<Flow> {
    if cx.policy.strategy == Strategy::ChangeSet {
        return Ok(Flow::Rest);
    }
    let Some(live) = releases::load_live(cx, record).await? else {
        return Ok(Flow::Rest);
    };
    let mut aliases: Vec<_> = releases::describe(cx, record, &live)
        .await?
        .into_iter()
        .flat_map(|function| function.aliases)
        .collect();
    let known = &mut record.aliases;
    known.retain(|path, _| aliases.iter().any(|alias| alias.path == *path));
    aliases.retain(|alias| {
        let version = known.get(&alias.path).map(|known| known.version.clone());
        version.is_none_or(|version| alias.to != VersionRef::Existing(version))
    });
    for (index, batch) in aliases.chunks(READS_IN_A_ROW).enumerate() {
        if index > 0 && (cx.time_left().is_zero() || cx.has_new_uploads().await?) {
            return Ok(Flow::Again);
        }
        for alias in batch {
            let lambda = &cx.functions;
            if let Some(found) = lambda.get_alias(&alias.function_name, &alias.name).await? {
                remember_alias(record, &alias.path, Some(&found.routing), &found.revision);
            }
        }
    }
    Ok(Flow::Rest)
}
