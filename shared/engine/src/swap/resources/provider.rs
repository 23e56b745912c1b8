use async_trait::async_trait;
use hotdrop_plan::{ResourceUpdate, Wanted};
use hotdrop_provider::{Drift, Preview, Properties};

use super::Executor;
use crate::{Error, Result, context::Context, drift::DELETED, swap::NEEDS_CHANGE_SET};

pub struct Resource<'a> {
    pub id: &'a str,
    pub properties: &'a Properties,
}

#[async_trait]
impl Executor for Resource<'_> {
    async fn current(&self, cx: &Context<'_>) -> Result<Option<Wanted>> {
        Ok(cx.providers.current(self.id).await?.map(Wanted::ProviderProperties))
    }

    async fn drift(&self, cx: &Context<'_>) -> Result<Vec<String>> {
        let applied = cx.providers.current(self.id).await?.unwrap_or_default();
        let (applied, wanted) = (applied.expose(), self.properties.expose());
        let mut names: Vec<_> = wanted
            .keys()
            .chain(applied.keys())
            .filter(|name| applied.get(*name) != wanted.get(*name))
            .cloned()
            .collect();
        match cx.providers.read_drift(self.id).await? {
            Drift::InSync => {}
            Drift::Drifted(drifted) => names.extend(drifted),
            Drift::Gone => return Ok(vec![DELETED.to_owned()]),
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    async fn confirm(&self, cx: &Context<'_>, update: &ResourceUpdate) -> Result<()> {
        let Some(ask) = &update.ask_first else { return Ok(()) };
        match cx.providers.preview(self.id, self.properties).await? {
            Preview::Invalid(failure) => Err(failure.into()),
            preview if preview.is_hotswappable(&ask.needs_stable) => Ok(()),
            _ => Err(Error::refused(
                NEEDS_CHANGE_SET,
                "its provider, once updated, does not promise an update in place",
            )),
        }
    }

    async fn apply(&self, cx: &Context<'_>, is_repair: bool) -> Result<()> {
        Ok(cx.providers.apply(self.id, self.properties, is_repair).await?)
    }
}
