//! What a change set would do: CloudFormation's list, and what the planner knows beside it.

use hotdrop_cloud::stacks::{ChangeSet, ResourceChange, STACK_TYPE};
use hotdrop_plan::{BUCKET_DEPLOYMENT, Effect, Listed};
use hotdrop_protocol::{
    ResourcePath,
    plan::{Action, Change, ProviderDiff, StackChange},
};
use hotdrop_store::record::Record;

use crate::{
    Result,
    context::Reader,
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// CloudFormation's list, inside nested stacks too. Each logical id is a path.
pub struct StackList {
    pub changes: Vec<ResourceChange>,
    /// The nested stacks that will be updated, and whose changes it does not give.
    pub unseen: Vec<ResourcePath>,
    /// CloudFormation was asked what it would do inside nested stacks.
    looked_inside: bool,
}

pub fn listed(change: &ResourceChange) -> Listed {
    let ResourceChange { logical_id, resource_type, action, .. } = change.clone();
    Listed {
        effect: Effect { path: logical_id, resource_type, action },
        has_new_value: change.differing.as_ref().is_none_or(|names| !names.is_empty()),
        replaces_for_certain: change.replaces_for_certain,
    }
}

fn shown(effect: Effect) -> StackChange {
    let destructive = effect.loses_data();
    let Effect { path: logical_id, resource_type, action } = effect;
    StackChange { logical_id, resource_type, action, destructive }
}

pub async fn stack_list(cx: &Reader<'_>, set: ChangeSet, looked_inside: bool) -> Result<StackList> {
    let mut list = StackList { changes: Vec::new(), unseen: Vec::new(), looked_inside };
    let mut sets = vec![(String::new(), set)];
    while let Some((prefix, set)) = sets.pop() {
        for mut change in set.changes {
            change.logical_id = format!("{prefix}{}", change.logical_id).into();
            let child = match &change.nested {
                Some((child, stack)) => cx.stacks.describe_change_set(stack, child).await?,
                None => None,
            };
            match child {
                Some(child) => sets.push((format!("{}/", change.logical_id), child)),
                None if change.resource_type == STACK_TYPE && change.action == Action::Modify => {
                    list.unseen.push(change.logical_id.clone());
                }
                None => {}
            }
            list.changes.push(change);
        }
    }
    Ok(list)
}

/// The data that the planner expects the stack to lose on its way to `release`.
pub async fn expected_losses(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<Vec<Effect>> {
    let Some(recorded) = releases::load_recorded(cx, record).await? else { return Ok(Vec::new()) };
    let ids = PhysicalIds::new(record, &recorded);
    let mut effects = hotdrop_plan::effects(&recorded.model, &release.model);
    effects.retain(|effect| {
        effect.loses_data()
            && !cx.policy.calls_stateless(&effect.resource_type)
            && ids.in_stack(&effect.path).is_some()
    });
    Ok(effects)
}

/// The list as people see it. `planned` is the planner's for the same release.
pub async fn stack_changes(
    cx: &Reader<'_>,
    record: &Record,
    list: &StackList,
    release: &Loaded,
    planned: &[Change],
) -> Result<Vec<StackChange>> {
    let mut changes: Vec<_> =
        list.changes.iter().map(|change| shown(listed(change).effect)).collect();
    // CloudFormation does not list what follows from a value that it reads only as it executes.
    for loss in expected_losses(cx, record, release).await? {
        let mut entries = list.changes.iter().map(listed);
        if !entries.any(|entry| entry.effect.path == loss.path && entry.has_new_value) {
            changes.retain(|change| change.logical_id != loss.path);
            changes.push(shown(loss));
        }
    }
    // Where CloudFormation has not looked inside a nested stack, any change there may replace.
    for planned in planned.iter().filter(|planned| planned.resource_type.contains("::")) {
        let unlisted = planned.logical_id.contains('/')
            && !changes.iter().any(|c| c.logical_id == planned.logical_id);
        let in_doubt =
            planned.action == Action::Modify && !planned.hotswappable && !list.looked_inside;
        let action = if in_doubt { Action::Replace } else { planned.action };
        let (path, resource_type) = (planned.logical_id.clone(), planned.resource_type.clone());
        let change = shown(Effect { path, resource_type, action });
        changes.extend((unlisted && change.destructive).then_some(change));
    }
    // Only its provider knows what an update does to a custom resource.
    for planned in planned.iter().filter(|planned| planned.diff.is_some()) {
        for change in changes.iter_mut().filter(|change| change.logical_id == planned.logical_id) {
            change.destructive =
                planned.action == Action::Replace || planned.diff == Some(ProviderDiff::Unknown);
            change.action = if change.destructive { Action::Replace } else { Action::Modify };
        }
    }
    for change in &mut changes {
        if only_uploads_content(change, planned) {
            (change.action, change.destructive) = (Action::Modify, false);
        }
        change.destructive &= !cx.policy.calls_stateless(&change.resource_type);
    }
    Ok(changes)
}

/// CloudFormation says that any custom resource may be replaced. The CDK's bucket deployment keeps
/// its id, and empties a place only if it is given another destination or another function.
fn only_uploads_content(change: &StackChange, planned: &[Change]) -> bool {
    let moves = |planned: &Change| {
        let mut properties = planned.properties.iter();
        properties.any(|name| name.starts_with("Destination") || name == "ServiceToken")
    };
    change.resource_type == BUCKET_DEPLOYMENT
        && change.action == Action::Replace
        && planned.iter().any(|planned| {
            planned.logical_id == change.logical_id
                && planned.action == Action::Modify
                && !moves(planned)
        })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_site_loses_no_data_unless_it_is_sent_elsewhere() {
        for (resource_type, property, expected) in [
            (BUCKET_DEPLOYMENT, "SourceObjectKeys", true),
            (BUCKET_DEPLOYMENT, "DestinationBucketKeyPrefix", false),
            (BUCKET_DEPLOYMENT, "ServiceToken", false),
            ("Custom::Other", "SourceObjectKeys", false),
        ] {
            let listed = json!({"logical_id": "Site", "type": resource_type, "action": "replace", "destructive": true});
            let planned = json!({
                "logical_id": "Site", "type": resource_type, "action": "modify",
                "properties": [property], "hotswappable": false,
            });
            let (listed, planned) = (from_value(listed).unwrap(), from_value(planned).unwrap());
            assert_eq!(only_uploads_content(&listed, &[planned]), expected, "{property}");
        }
    }
}
