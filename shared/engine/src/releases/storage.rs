//! Loads releases by their ids, and stores new ones.

use std::sync::Arc;

use hotdrop_protocol::ReleaseId;
use hotdrop_store::record::Record;

use super::{environment_of, evaluate_as};
use crate::{
    Result,
    context::{Reader, Writer},
    loaded::Loaded,
};

pub async fn load(cx: &Reader<'_>, record: &Record, id: &ReleaseId) -> Result<Arc<Loaded>> {
    let environment = environment_of(cx, record);
    let of_this_turn = cx.releases().by_id.get(id).cloned();
    let loaded = match of_this_turn {
        Some(loaded) if loaded.environment == environment => return Ok(loaded),
        // The stack's pseudo parameters have changed since it was evaluated.
        Some(loaded) => Arc::new(evaluate_as(cx, record, id.clone(), loaded.release.clone())?),
        None => match cx.release_cache.find(id, &environment) {
            Some(loaded) => {
                cx.learn_secrets(&loaded.model.secrets());
                loaded
            }
            None => {
                let release = cx.store.release(cx.target, id).await?;
                Arc::new(evaluate_as(cx, record, id.clone(), release)?)
            }
        },
    };
    remember(cx, &loaded);
    Ok(loaded)
}

fn remember(cx: &Reader<'_>, loaded: &Arc<Loaded>) {
    cx.releases().by_id.insert(loaded.id.clone(), Arc::clone(loaded));
    cx.release_cache.add(loaded);
}

pub async fn load_if_any(
    cx: &Reader<'_>,
    record: &Record,
    id: Option<&ReleaseId>,
) -> Result<Option<Arc<Loaded>>> {
    match id {
        Some(id) => load(cx, record, id).await.map(Some),
        None => Ok(None),
    }
}

pub async fn load_live(cx: &Reader<'_>, record: &Record) -> Result<Option<Arc<Loaded>>> {
    load_if_any(cx, record, record.live.as_ref()).await
}

/// The release that CloudFormation's record describes.
pub async fn load_recorded(cx: &Reader<'_>, record: &Record) -> Result<Option<Arc<Loaded>>> {
    load_if_any(cx, record, record.recorded()).await
}

/// Registers a release, so that the state may name it. It is stored while a hotswap is prepared, or
/// else before the next write of the state.
pub fn register(cx: &Reader<'_>, record: &Record, loaded: Loaded) -> Arc<Loaded> {
    let loaded = Arc::new(loaded);
    remember(cx, &loaded);
    if record.live.as_ref() != Some(&loaded.id) {
        cx.releases().unstored.push(Arc::clone(&loaded));
    }
    loaded
}

pub async fn store_registered(cx: &Writer<'_>) -> Result<()> {
    let unstored = cx.releases().unstored.clone();
    for loaded in unstored {
        cx.store.put_release(cx.target, &loaded.id, &loaded.release).await?;
        cx.releases().unstored.retain(|other| other.id != loaded.id);
    }
    Ok(())
}
