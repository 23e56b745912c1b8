//! Which direct calls take a standalone function from one release to another.

use hotdrop_cloud::ErrorKind;
use hotdrop_definition::{Definition, alias_id};
use hotdrop_plan::{AliasMove, FunctionChange, Plan, Swap, VersionPublish, VersionRef};
use hotdrop_protocol::{
    ErrorCode,
    drop_key::FUNCTION,
    function::Setting,
    plan::{Action, Change, PlanReport, Route, Warning},
    policy::Approval,
    report::{Cause, Failure, State},
};
use hotdrop_store::deployment::Phase;

use super::{is_code_only, parts};
use crate::{
    Error, Result,
    facts::{PhysicalIds, version_number},
    pass::{Next, Pass},
    planning::hotswappable,
    releases::Loaded,
    swap::update::{CODE, TAGS},
};

fn settings(definition: &Definition, name: &str) -> Vec<Setting> {
    definition.settings(name).into_iter().chain([Setting::Role(definition.role.clone())]).collect()
}

fn change(path: &str, kind: &str, action: Action, properties: Vec<&str>) -> Change {
    let properties = properties.into_iter().map(str::to_owned).collect();
    hotswappable(path, &format!("AWS::Lambda::{kind}"), action, properties)
}

impl Pass<'_> {
    /// All that differs between two releases. Without `old`, all of the function.
    pub fn function_swap(&self, old: Option<&Loaded>, new: &Loaded) -> Result<Swap> {
        let name = self.cx.target.name();
        let definition = parts(&new.release)?.1;
        let before =
            old.map(|old| parts(&old.release)).transpose()?.map(|(_, definition)| definition);
        let slot =
            new.slots.get(FUNCTION).ok_or(Error::Inconsistent("the release has no function"))?;
        let old_slot = old.and_then(|old| old.slots.get(FUNCTION));
        let version = slot.versions.keys().next();
        let published = version
            .and_then(|path| version_number(PhysicalIds::new(&self.state.record, new).live(path)?));
        let published =
            published.filter(|_| old_slot.is_some_and(|old| old.versions == slot.versions));

        let mut function = FunctionChange {
            path: FUNCTION.to_owned(),
            name: name.to_owned(),
            code: slot.code.clone().filter(|_| old_slot.is_none_or(|old| old.code != slot.code)),
            publish: version.filter(|_| published.is_none()).map(|path| VersionPublish {
                path: path.clone(),
                description: None,
                code_sha256: None,
            }),
            ..FunctionChange::default()
        };
        if !is_code_only(new) {
            let unchanged =
                before.as_ref().map(|before| settings(before, name)).unwrap_or_default();
            function.settings = settings(&definition, name);
            function.settings.retain(|setting| !unchanged.contains(setting));
            let old_tags = before.as_ref().map(|before| before.tags.clone()).unwrap_or_default();
            function.set_tags = definition.tags.clone();
            function.set_tags.retain(|key, value| old_tags.get(key) != Some(value));
            function.remove_tags =
                old_tags.into_keys().filter(|key| !definition.tags.contains_key(key)).collect();
        }

        let old_aliases = before.map(|before| before.aliases.0).unwrap_or_default();
        let aliases = definition.aliases.0.union(&old_aliases).filter_map(|alias| {
            let to = match published {
                _ if !definition.aliases.0.contains(alias) => VersionRef::Nothing,
                None => VersionRef::Published,
                Some(number) if !old_aliases.contains(alias) => {
                    VersionRef::Existing(number.to_string())
                }
                Some(_) => return None,
            };
            let (function, function_name) = (FUNCTION.to_owned(), name.to_owned());
            Some(AliasMove {
                path: alias_id(alias),
                function,
                function_name,
                name: alias.clone(),
                to,
            })
        });
        let untouched = FunctionChange {
            path: function.path.clone(),
            name: function.name.clone(),
            ..FunctionChange::default()
        };
        let functions = Vec::from_iter((function != untouched).then_some(function));
        Ok(Swap { aliases: aliases.collect(), functions, ..Swap::default() })
    }

    pub async fn plan_function(&mut self, new: &Loaded) -> Result<Plan> {
        let running = self.deployable_function().await?;
        let is_image = new.slots.get(FUNCTION).is_some_and(|slot| slot.is_image);
        let action = match &running {
            None => Action::Add,
            Some(running) if running.image.is_some() != is_image => Action::Replace,
            Some(_) => Action::Modify,
        };
        if action != Action::Modify && is_code_only(new) {
            return Err(Error::refused(
                ErrorCode::CodeOnly,
                "the function would have to be made anew, and another tool owns it",
            ));
        }
        let old = self.live().await?.filter(|_| action == Action::Modify);
        let swap = self.function_swap(old.as_deref(), new)?;

        let mut changes = Vec::new();
        for function in &swap.functions {
            let tags = !(function.set_tags.is_empty() && function.remove_tags.is_empty());
            let settings = function.settings.iter().map(Setting::property);
            let properties = function
                .code
                .as_ref()
                .map(|_| CODE)
                .into_iter()
                .chain(settings)
                .chain(tags.then_some(TAGS));
            changes.push(match action {
                Action::Modify => change(FUNCTION, "Function", action, properties.collect()),
                Action::Replace => Change {
                    hotswappable: false,
                    reason: Some("Lambda cannot change a package type, so the function and its versions are deleted first".to_owned()),
                    reason_code: Some("replacement".to_owned()),
                    ..change(FUNCTION, "Function", action, vec!["PackageType"])
                },
                _ => change(FUNCTION, "Function", action, Vec::new()),
            });
            changes.extend(
                function
                    .publish
                    .iter()
                    .map(|version| change(&version.path, "Version", Action::Add, Vec::new())),
            );
        }
        let had = |alias: &AliasMove| {
            old.as_ref().is_some_and(|old| old.model.resource_types().contains_key(&alias.path))
        };
        changes.extend(swap.aliases.iter().map(|alias| match alias.to {
            VersionRef::Nothing => change(&alias.path, "Alias", Action::Remove, Vec::new()),
            _ if had(alias) => {
                change(&alias.path, "Alias", Action::Modify, vec![crate::repair::ALIAS_TARGET])
            }
            _ => change(&alias.path, "Alias", Action::Add, Vec::new()),
        }));
        let mut report =
            PlanReport::new(if changes.is_empty() { Route::Noop } else { Route::Hotswap }, changes);
        if action == Action::Modify
            && report.route == Route::Hotswap
            && parts(&new.release)?.1.aliases.is_empty()
        {
            let message =
                "the function has no alias, so it serves the change at once, before any probe"
                    .to_owned();
            report.warnings.push(Warning { code: "serves_at_once".to_owned(), message });
        }
        self.warn_of_deprecation(&mut report, new);
        let mut plan = Plan { report, swap };
        self.add_restoration(&mut plan, new).await?;
        Ok(plan)
    }

    pub async fn choose_steps(&mut self) -> Result<Next> {
        if self.deployment()?.report.cause == Cause::Destroy {
            return self.begin_deleting().await;
        }
        self.admit_function().await?;
        let new = self.deployment_release().await?;
        let live = self.state.record.live.clone();
        self.deployment()?.previous = live;
        let Plan { report, swap } = self.plan_function(&new).await?;
        let (route, replaces) =
            (report.route, report.changes.iter().any(|change| change.action == Action::Replace));
        if !self.state.record.replacing {
            self.show_plan(report)?;
        }
        if route == Route::Noop {
            self.go_live_unsettled(&new)?;
            return self.finish(State::Succeeded, None).await;
        }
        if replaces && !self.deployment()?.approved && self.cx.policy.approval != Approval::Never {
            return self.await_approval().await;
        }
        if replaces {
            return self.begin_deleting().await;
        }
        self.begin_swap(&swap).await?.map_err(|blocker| {
            Error::refused(
                ErrorCode::UnreadableFunction,
                format!("the function cannot be changed: {}", blocker.reason.unwrap_or_default()),
            )
        })
    }

    async fn begin_deleting(&mut self) -> Result<Next> {
        self.enter(State::Applying, Phase::Deleting)?;
        self.save().await?;
        Ok(Next::Again)
    }

    pub async fn delete_function(&mut self) -> Result<Next> {
        self.cx.hold().await?;
        let deleted = self.cx.cloud.functions.delete(self.cx.target.name()).await;
        self.forget_what_was_seen();
        if let Some(error) = deleted.err().filter(|error| error.kind != ErrorKind::NotFound) {
            let failure =
                Failure::new(ErrorCode::UpdateFailed, self.cx.judge(error.into())?.message);
            return self.finish(State::Failed, Some(failure)).await;
        }
        if self.deployment()?.report.cause == Cause::Destroy {
            self.forget_stack();
            return self.finish(State::Succeeded, None).await;
        }
        let record = &mut self.state.record;
        (record.replacing, record.stand_ins, record.own_versions) =
            (true, Default::default(), Vec::new());
        self.enter(State::Planning, Phase::Planning)?;
        self.save().await?;
        Ok(Next::Again)
    }
}
