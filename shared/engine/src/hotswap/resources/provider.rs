//! A resource that a user's provider manages.

use hotdrop_plan::{ResourceUpdate, Wanted};
use hotdrop_provider::{Drift, Preview, Properties};
use hotdrop_store::swap::Output;
use hotdrop_waiters::Verdict;

use super::{Purpose, Swappable, Task, needs_change_set};
use crate::{
    Result,
    context::{Reader, Writer},
    hotswap::update::DELETED,
};

pub struct ProviderResource;

impl Swappable for ProviderResource {
    type Want = Properties;
    type Progress = ();

    async fn undo_of(cx: &Reader<'_>, update: &ResourceUpdate, _: &Properties) -> Result<Wanted> {
        let current = cx.providers.current(&update.physical_id).await?;
        current.map(Wanted::ProviderProperties).ok_or_else(|| needs_change_set("it has no record"))
    }

    async fn drift(cx: &Reader<'_>, id: &str, properties: &Properties) -> Result<Vec<String>> {
        let applied = cx.providers.current(id).await?.unwrap_or_default();
        let (applied, wanted) = (applied.expose(), properties.expose());
        let mut names: Vec<_> = wanted
            .keys()
            .chain(applied.keys())
            .filter(|name| applied.get(*name) != wanted.get(*name))
            .cloned()
            .collect();
        match cx.providers.read_drift(id).await? {
            Drift::InSync => {}
            Drift::Drifted(drifted) => names.extend(drifted),
            Drift::Gone => return Ok(vec![DELETED.to_owned()]),
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    async fn confirm(
        cx: &Reader<'_>,
        update: &ResourceUpdate,
        properties: &Properties,
    ) -> Result<()> {
        let Some(ask) = &update.ask_first else { return Ok(()) };
        match cx.providers.preview(&update.physical_id, properties).await? {
            Preview::Invalid(failure) => Err(failure.into()),
            preview if preview.is_hotswappable(&ask.needs_stable) => Ok(()),
            _ => Err(needs_change_set(
                "its provider, once updated, does not promise an update in place",
            )),
        }
    }

    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Properties>,
        (): &mut (),
    ) -> Result<Verdict<Output>> {
        let providers = cx.change_providers().await?;
        let mut update =
            providers.prepare_update(task.id, task.want, task.purpose == Purpose::Repair).await?;
        // During any of these calls, a successor may have taken over and undone this step.
        cx.hold_lease().await?;
        update.announce().await?;
        cx.hold_lease().await?;
        update.apply().await?;
        Ok(Verdict::Done(Output::new()))
    }
}
