//! The clients that change things. Each is handed out only while this worker holds the target's lease.
//!
//! Ask for one right before its call, and after the read of any revision that guards the call.

use std::ops::Deref;

use hotdrop_cloud::{
    apis::Apis, builds::Builds, functions::Functions, objects::Objects, resources::Resources,
    stacks::Stacks, state_machines::StateMachines,
};
use hotdrop_provider::Providers;
use hotdrop_store::Journal;

use super::Reader;
use crate::{Result, deployer::Deployer};

pub struct Writer<'a> {
    reader: Reader<'a>,
    journal: &'a Journal,
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl<'a> Writer<'a> {
    pub fn new(reader: Reader<'a>, journal: &'a Journal) -> Self {
        Self { reader, journal }
    }

    /// Takes or renews the lease, for work that changes nothing but that only one worker at a time
    /// should do.
    pub async fn hold_lease(&self) -> Result<()> {
        Ok(self.journal.hold().await?)
    }

    async fn leased(&self) -> Result<&'a Deployer> {
        self.hold_lease().await?;
        Ok(self.reader.deployer)
    }

    pub async fn change_objects(&self) -> Result<&'a dyn Objects> {
        Ok(&*self.leased().await?.cloud.objects)
    }

    pub async fn change_functions(&self) -> Result<&'a dyn Functions> {
        Ok(&*self.leased().await?.cloud.functions)
    }

    pub async fn change_stacks(&self) -> Result<&'a dyn Stacks> {
        Ok(&*self.leased().await?.cloud.stacks)
    }

    pub async fn change_builds(&self) -> Result<&'a dyn Builds> {
        Ok(&*self.leased().await?.cloud.builds)
    }

    pub async fn change_state_machines(&self) -> Result<&'a dyn StateMachines> {
        Ok(&*self.leased().await?.cloud.state_machines)
    }

    pub async fn change_resources(&self) -> Result<&'a dyn Resources> {
        Ok(&*self.leased().await?.cloud.resources)
    }

    pub async fn change_apis(&self) -> Result<&'a dyn Apis> {
        Ok(&*self.leased().await?.cloud.apis)
    }

    pub async fn change_providers(&self) -> Result<&'a Providers> {
        Ok(&self.leased().await?.providers)
    }
}
