//! Records aliases' revisions ahead of the next hotswap, for which each read would cost one of
//! Lambda's few shared calls.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::functions::Routing;
use hotdrop_plan::{AliasMove, Swap, VersionRef};
use hotdrop_protocol::policy::Strategy;
use hotdrop_store::{
    record::{KnownAlias, Record},
    swap::SwapRun,
};

use crate::{Result, context::Reader, deployer::PARALLEL, releases};

/// This many aliases can be read in about a second.
pub const READS_IN_A_ROW: usize = 12;

pub fn remember_aliases(record: &mut Record, run: &SwapRun) {
    for step in run.aliases.iter().filter(|step| step.sent || step.at.is_some()) {
        remember_alias(record, &step.to.path, step.at.as_ref(), &step.revision);
    }
}

pub fn remember_alias(record: &mut Record, path: &str, routing: Option<&Routing>, revision: &str) {
    let known = &mut record.aliases;
    match routing {
        Some(Routing { version, extra: None }) => {
            let (version, revision) = (version.clone(), revision.to_owned());
            known.insert(path.into(), KnownAlias { version, revision })
        }
        _ => known.remove(path),
    };
}

/// Leaves out the moves of aliases that are known to be there already, which a repair would read again.
pub async fn forget_aliases_in_place(
    cx: &Reader<'_>,
    record: &Record,
    swap: &mut Swap,
) -> Result<()> {
    let unless_in_place = async |alias: AliasMove| {
        let known = record.aliases.get(&alias.path).map(|known| known.version.clone());
        let Some(version) = known.filter(|one| alias.to == VersionRef::Existing(one.clone()))
        else {
            return Ok(Some(alias));
        };
        let served = cx.functions.get(&alias.function_name, Some(&alias.name)).await?;
        Ok::<_, crate::Error>(
            served.is_none_or(|served| served.version != version).then_some(alias),
        )
    };
    let looks: Vec<_> = swap.aliases.drain(..).map(unless_in_place).collect();
    let moves: Vec<_> = stream::iter(looks).buffered(PARALLEL).try_collect().await?;
    swap.aliases = moves.into_iter().flatten().collect();
    Ok(())
}

/// Reads the aliases that a stack operation has made or moved, for as long as the turn lasts.
pub async fn learn_aliases(cx: &Reader<'_>, record: &mut Record) -> Result<()> {
    if cx.policy.strategy == Strategy::ChangeSet {
        return Ok(());
    }
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(()) };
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
    for alias in aliases.iter().take_while(|_| !cx.time_left().is_zero()) {
        if let Some(found) = cx.functions.get_alias(&alias.function_name, &alias.name).await? {
            remember_alias(record, &alias.path, Some(&found.routing), &found.revision);
        }
    }
    Ok(())
}
