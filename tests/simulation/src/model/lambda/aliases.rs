//! Aliases, their weights and provisioned concurrency, and the alarm that watches their traffic.

use std::sync::Arc;

use hotdrop_cloud::{
    Result,
    functions::{self, Provisioning, Routing},
    services::VersionOfAlias,
};
use hotdrop_protocol::canary::Usage;

use super::{Lambda, VersionState, conflict, function_name, invalid, not_found};
use crate::model::{
    Defect, Timer, World,
    build::Health,
    journal::{Route, Served},
};

/// The one alarm that exists.
pub const ALARM: &str = "errors";

#[derive(Clone)]
pub struct Alias {
    pub routing: Routing,
    pub provisioning: Provisioning,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mover {
    Deployer,
    /// The stack operation with this token.
    Stack(String),
    StackRollback,
    Person,
}

impl Alias {
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        versions(&self.routing)
    }

    pub fn shown(&self, name: &str) -> functions::Alias {
        functions::Alias {
            name: name.to_owned(),
            routing: self.routing.clone(),
            revision: self.revision.clone(),
        }
    }
}

fn versions(routing: &Routing) -> impl Iterator<Item = &str> {
    let extra = routing.extra.iter().map(|(version, _)| version.as_str());
    extra.chain([routing.version.as_str()])
}

impl Lambda {
    pub fn alias(&self, name: &str, alias: &str) -> Result<&Alias> {
        self.function(name)?.aliases.get(alias).ok_or_else(|| not_found(alias))
    }

    /// Each version that an alias serves has had a hundred calls, and an alarming one has failed half.
    pub fn usage(&self, of: &VersionOfAlias) -> Usage {
        let is_served = self
            .alias(&of.function, &of.alias)
            .is_ok_and(|alias| alias.versions().any(|it| it == of.version));
        let version =
            self.function(&of.function).ok().and_then(|function| function.version(&of.version));
        let Some(version) = version.filter(|_| is_served && !self.has_no_traffic) else {
            return Usage::default();
        };
        let errors = if version.content.package.build.health == Health::Alarming { 50 } else { 0 };
        Usage { invocations: 100, errors, duration_ms: 1000 }
    }

    pub fn alarm_fires(&self) -> bool {
        self.functions.values().any(|function| {
            let numbers = function.aliases.values().flat_map(Alias::versions);
            numbers
                .filter_map(|number| function.version(number))
                .any(|version| version.content.package.build.health == Health::Alarming)
        })
    }
}

impl World {
    pub fn update_alias(
        &mut self,
        name: &str,
        alias: &str,
        routing: &Routing,
        revision: &str,
    ) -> Result<functions::Alias> {
        self.fence(self.lambda.alias(name, alias)?.revision == revision)?;
        if self.defect != Some(Defect::SwallowsAliasMoves) {
            self.point_alias(name, alias, routing, Mover::Deployer)?;
        }
        Ok(self.lambda.alias(name, alias)?.shown(alias))
    }

    pub fn create_alias(&mut self, name: &str, alias: &str, to: &str) -> Result<functions::Alias> {
        if self.lambda.function(name)?.aliases.contains_key(alias) {
            return Err(conflict("Alias already exists"));
        }
        self.point_alias(name, alias, &Routing::all_to(to), Mover::Deployer)?;
        Ok(self.lambda.alias(name, alias)?.shown(alias))
    }

    /// Lambda does not mind an alias that is gone already.
    pub fn delete_alias(&mut self, name: &str, alias: &str) -> Result<()> {
        let name = function_name(name);
        self.note_last_served(name, alias);
        self.lambda.function_mut(name)?.aliases.remove(alias);
        self.note_route(name, alias);
        Ok(())
    }

    /// Creates the alias if there is none.
    pub fn point_alias(
        &mut self,
        name: &str,
        alias: &str,
        routing: &Routing,
        mover: Mover,
    ) -> Result<()> {
        let (name, revision) = (function_name(name), self.fresh_id("revision-"));
        let function = self.lambda.function(name)?;
        if let Some((extra, weight)) = &routing.extra
            && (*extra == routing.version || !(0.0..=1.0).contains(weight))
        {
            return Err(invalid("Invalid routing configuration"));
        }
        let shared_by_a_split = |number| {
            function.version(number).map(|it| (&it.role, &it.content.settings["DeadLetterConfig"]))
        };
        let found: Vec<_> = versions(routing).filter_map(shared_by_a_split).collect();
        if found.first() != found.last() {
            return Err(invalid("Both versions must have the same role and dead-letter target"));
        }
        let old = function.aliases.get(alias).cloned();
        let before = old.as_ref().and_then(|old| function.version(&old.routing.version));
        let mut served = Vec::new();
        for number in versions(routing) {
            let version = function.version(number).ok_or_else(|| not_found(number))?;
            if !matches!(version.state, VersionState::Active | VersionState::Inactive) {
                return Err(conflict("The version is not in the Active state"));
            }
            if old.as_ref().is_none_or(|old| old.versions().all(|used| used != number)) {
                served.push(Arc::new(Served {
                    at: self.now,
                    function: name.to_owned(),
                    mover: mover.clone(),
                    before: before.map(|version| self.lambda.behaviour(&version.content).into()),
                    behaviour: self.lambda.behaviour(&version.content).into(),
                }));
            }
        }
        self.journal.served.extend(served);
        self.note_last_served(name, alias);

        let mut new =
            Alias { routing: routing.clone(), provisioning: Provisioning::None, revision };
        if let Some(old) = old.filter(|old| old.provisioning != Provisioning::None) {
            new.provisioning = Provisioning::Ready;
            // Lambda holds the traffic on the old version until the new one is warm.
            if old.versions().all(|warm| warm != routing.version) && routing.extra.is_none() {
                new.routing.extra = Some((old.routing.version, 1.0));
                new.provisioning = Provisioning::InProgress;
                let (function, alias) = (name.to_owned(), alias.to_owned());
                let timer = Timer::Provisioned { function, alias, revision: new.revision.clone() };
                self.after(30_000..80_000, timer);
            }
        }
        self.lambda.function_mut(name)?.aliases.insert(alias.to_owned(), new);
        self.note_route(name, alias);
        Ok(())
    }

    /// Called after each change of an alias.
    fn note_route(&mut self, name: &str, alias: &str) {
        let numbers = self.lambda.alias(name, alias).into_iter().flat_map(Alias::versions);
        let contents = numbers.filter_map(|number| self.lambda.content(name, Some(number)).ok());
        let behaviours = contents.map(|content| self.lambda.behaviour(content).into()).collect();
        self.journal.routes.push(Route { at: self.now, function: name.to_owned(), behaviours });
    }

    /// Called before each change of an alias.
    fn note_last_served(&mut self, name: &str, alias: &str) {
        let Ok(alias) = self.lambda.alias(name, alias).cloned() else { return };
        for number in alias.versions() {
            self.lambda.last_served.insert((name.to_owned(), number.to_owned()), self.now);
        }
    }

    pub(in crate::model) fn finish_provisioning(&mut self, name: &str, label: &str, begun: &str) {
        self.note_last_served(name, label);
        let revision = self.fresh_id("revision-");
        let Ok(function) = self.lambda.function_mut(name) else { return };
        let Some(alias) = function.aliases.get_mut(label).filter(|a| a.revision == begun) else {
            return;
        };
        let version = &function.versions[&alias.routing.version.parse().unwrap()];
        if version.content.package.build.health == Health::FailsInit {
            alias.provisioning = Provisioning::Failed("FUNCTION_ERROR_INIT_FAILURE".into());
        } else {
            (alias.provisioning, alias.routing.extra) = (Provisioning::Ready, None);
            alias.revision = revision;
            self.note_route(name, label);
        }
    }
}
