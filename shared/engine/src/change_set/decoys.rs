//! Gets CloudFormation past "A version for this Lambda function exists".
//!
//! It refuses to create a Version equal to the last one published, and a hotswap has just published
//! that. So a throwaway version with another description is published first, and deleted afterwards.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::functions::VersionSearch;
use hotdrop_plan::{CodeSlot, Swap};
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::{
    operation::{OperationStage, Purpose, StackOperation},
    record::Record,
    swap::{SwapKind, SwapRun, SwapStage},
};

use super::{
    Advance,
    ahead::write_ahead,
    create::{discard_overtaken, was_overtaken},
    discard_stopped,
    execute::go_to_execute,
    fail, go_to,
};
use crate::{
    Error, Result,
    context::{Reader, Writer},
    deployer::PARALLEL,
    divergence,
    error::ok_unless_retryable,
    flow::Flow,
    hotswap,
    releases::{self, PhysicalIds},
};

/// The most pages of versions that all listings may read together, which is some three seconds of
/// Lambda's shared limit. A function with more versions than its share gets a decoy, which costs
/// less than listing them all.
const MOST_PAGES: usize = 50;

pub async fn begin_decoys(
    cx: &Reader<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
) -> Result<Advance> {
    // Someone else's update would freeze what is written from here on.
    if was_overtaken(cx, record, operation).await? {
        return Ok(discard_overtaken(cx, operation));
    }
    if operation.purpose == Purpose::Settle && !operation.wrote_ahead {
        operation.environments = divergence::foreign_environments(cx, record).await?;
    }
    let swap = decoys_needed(cx, record, operation).await?;
    if swap.functions.is_empty() {
        return go_to_execute(cx, record, operation).await;
    }
    // Even a throwaway version is not to hold someone's edit.
    if !operation.wrote_ahead
        && let Some(flow) = write_ahead(cx, record, operation).await?
    {
        return Ok(Advance::Continues(flow));
    }
    let run = hotswap::prepare(cx, SwapKind::Decoy, &swap).await?;
    divergence::note_touched(record, &swap);
    Ok(go_to(cx, operation, OperationStage::Decoys(Some(Box::new(run)))))
}

pub async fn continue_decoys(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    mut run: Box<SwapRun>,
) -> Result<Advance> {
    if run.stage != SwapStage::Undone {
        let flow = hotswap::advance(cx, &mut run).await?;
        operation.stage = OperationStage::Decoys(Some(run));
        return Ok(Advance::Continues(flow));
    }
    if releases::has_update_to_follow(cx, record).await? {
        divergence::record_crossed(record, &mut run);
        return Ok(discard_overtaken(cx, operation));
    }
    divergence::record_decoys(record, &run);
    let Some((_, failure)) = hotswap::step_failures(&run).next() else {
        if operation.stop.is_some() {
            return Ok(discard_stopped(cx, operation));
        }
        return go_to_execute(cx, record, operation).await;
    };
    // CloudFormation would freeze the description in its Version.
    let message = format!(
        "hotdrop changed a function's description temporarily, and could not restore it: {failure}"
    );
    operation.wrote_ahead = true;
    fail(operation, Failure::new(ErrorCode::UpdateFailed, message), cx.now());
    Ok(Advance::Continues(Flow::Again))
}

/// Plans a decoy for each function whose new Version may equal its newest version.
async fn decoys_needed(
    cx: &Reader<'_>,
    record: &Record,
    operation: &StackOperation,
) -> Result<Swap> {
    let mut swap = Swap::default();
    let (Some(release), Some(recorded)) = (
        releases::load_if_any(cx, record, operation.release.as_ref()).await?,
        releases::load_recorded(cx, record).await?,
    ) else {
        return Ok(swap);
    };
    let ids = PhysicalIds::new(record, &release);
    let renewed: Vec<_> = release
        .functions()
        .filter_map(|(path, slot)| {
            Some((path, slot, release.versions_since(&recorded, path).next()?, ids.in_stack(path)?))
        })
        .collect();
    let most_pages = (MOST_PAGES / renewed.len().max(1)).max(1);
    let occasion = &operation.name();
    let decoys: Vec<_> = renewed
        .into_iter()
        .map(|(path, slot, version, name)| async move {
            // A hotswap has published what this Version is to hold, so no listing is needed.
            let is_needed = record.divergence.stand_ins().contains_key(version)
                || may_equal_the_newest(cx, name, slot, most_pages).await?;
            let decoy = || divergence::decoy_change(path, name, version, occasion, None);
            Ok::<_, Error>(is_needed.then(decoy))
        })
        .collect();
    let decoys: Vec<_> = stream::iter(decoys).buffered(PARALLEL).try_collect().await?;
    swap.functions.extend(decoys.into_iter().flatten());
    Ok(swap)
}

async fn may_equal_the_newest(
    cx: &Reader<'_>,
    name: &str,
    slot: &CodeSlot,
    most_pages: usize,
) -> Result<bool> {
    let search = cx.functions.search_versions(name, most_pages).await;
    let VersionSearch { newest, has_more } = ok_unless_retryable(search)?.unwrap_or_default();
    let hash = slot.code.as_ref().and_then(|code| code.sha256.as_ref());
    Ok(has_more || newest.is_some_and(|newest| hash.is_none_or(|hash| *hash == newest.code_sha256)))
}
