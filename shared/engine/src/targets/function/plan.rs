//! Plans the direct calls that take a standalone function from one release to another.

use hotdrop_plan::{AliasMove, Plan, VersionRef};
use hotdrop_protocol::{
    ErrorCode,
    drop_key::FUNCTION,
    function::Setting,
    plan::{Action, Change, PlanReport, Route, Warning},
};
use hotdrop_store::{deployment::Deployment, record::Record};

use super::import::deployable_function;
use crate::{
    Error, Result,
    context::Reader,
    divergence, drift,
    hotswap::{self, ALIAS_TARGET, CODE, TAGS},
    loaded::Loaded,
    releases,
    targets::Planned,
};

const ARCHITECTURES: &str = "Architectures";

fn change(path: &str, kind: &str, action: Action, properties: Vec<&str>) -> Change {
    let properties = properties.into_iter().map(str::to_owned).collect();
    releases::hotswappable(path, &format!("AWS::Lambda::{kind}"), action, properties)
}

/// Lambda takes the architecture with the code, so the swap alone does not show that it changes.
fn with_values(mut change: Change, old: Option<&Loaded>, new: &Loaded) -> Change {
    let details = old.map(|old| hotdrop_plan::details_of(&old.model, &new.model, FUNCTION));
    change.details = details.unwrap_or_default();
    if change.details.iter().any(|detail| detail.path == ARCHITECTURES) {
        change.properties.push(ARCHITECTURES.to_owned());
    }
    change
}

/// Names the changes as users know them. The logical ids of a template that is generated from a
/// definition would mean nothing to them.
fn name_as_users_do(Plan { report, swap }: &mut Plan) {
    for change in report.changes.iter_mut().filter(|change| change.logical_id != FUNCTION) {
        let alias = swap.aliases.iter().find(|alias| alias.path == change.logical_id);
        change.logical_id = alias.map_or("Version", |alias| &alias.name).into();
    }
}

pub async fn plan_function(
    cx: &Reader<'_>,
    record: &Record,
    new: &Loaded,
    deployment: Option<&Deployment>,
) -> Result<Planned> {
    let running = deployable_function(cx, record).await?;
    let is_image = new.slots.get(FUNCTION).is_some_and(|slot| slot.is_image);
    let action = match &running {
        None => Action::Add,
        Some(running) if running.image.is_some() != is_image => Action::Replace,
        Some(_) => Action::Modify,
    };
    if action != Action::Modify && releases::is_code_only(new) {
        return Err(Error::refused(
            ErrorCode::CodeOnly,
            "the function would have to be recreated, but another tool owns it",
        ));
    }
    let old = if action == Action::Modify { releases::load_live(cx, record).await? } else { None };
    let mut swap = releases::function_swap(cx, record, old.as_deref(), new)?;
    if old.is_some() && !record.divergence.unrepaired().is_empty() {
        let whole = releases::function_swap(cx, record, None, new)?;
        divergence::add_unrepaired(record, &mut swap, whole);
    }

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
            Action::Modify => {
                with_values(change(FUNCTION, "Function", action, properties.collect()), old.as_deref(), new)
            }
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
        _ if had(alias) => change(&alias.path, "Alias", Action::Modify, vec![ALIAS_TARGET]),
        _ => change(&alias.path, "Alias", Action::Add, Vec::new()),
    }));
    let mut report =
        PlanReport::new(if changes.is_empty() { Route::Noop } else { Route::Hotswap }, changes);
    if action == Action::Modify
        && report.route == Route::Hotswap
        && releases::definition_parts(&new.release)?.1.aliases.is_empty()
    {
        let message =
            "the function has no alias, so it serves the change at once, before any probe"
                .to_owned();
        report.warnings.push(Warning { code: "serves_at_once".to_owned(), message });
    }
    releases::warn_of_deprecation(cx, &mut report, new);
    let changes_the_record = report.route != Route::Noop;
    let mut plan = Plan { report, swap };
    drift::add_restoration(cx, record, &mut plan, new).await?;
    if action == Action::Modify {
        hotswap::warn_of_skipped_canary(cx, deployment, &mut plan);
    }
    name_as_users_do(&mut plan);
    Ok(Planned { plan, changes_the_record, deletes_first: action == Action::Replace })
}
