//! The lines that the engine adds to a plan.

use hotdrop_protocol::plan::{Action, Change, PlanReport, Warning};

use crate::{
    context::{self, Reader},
    loaded::Loaded,
};

pub fn hotswappable(
    logical_id: &str,
    resource_type: &str,
    action: Action,
    properties: Vec<String>,
) -> Change {
    Change {
        logical_id: logical_id.into(),
        resource_type: resource_type.to_owned(),
        action,
        properties,
        hotswappable: true,
        deferred: false,
        reason: None,
        reason_code: None,
        location: None,
        diff: None,
        details: Vec::new(),
    }
}

pub fn blocking(logical_id: &str, resource_type: &str, code: &str, reason: String) -> Change {
    Change {
        hotswappable: false,
        reason: Some(reason),
        reason_code: Some(code.to_owned()),
        ..hotswappable(logical_id, resource_type, Action::Modify, Vec::new())
    }
}

/// Sends the release through a change set because of one resource, which keeps a single line.
pub fn block_for_live_state(
    report: &mut PlanReport,
    path: &str,
    resource_type: &str,
    reason: String,
) {
    let mut blocker = blocking(path, resource_type, "live_state", reason);
    let is_it = |line: &Change| *line.logical_id == *path && line.resource_type != "Output";
    if let Some(index) = report.changes.iter().position(is_it) {
        let Change { hotswappable, reason, reason_code, .. } = blocker;
        blocker = Change { hotswappable, reason, reason_code, ..report.changes.remove(index) };
    }
    report.block(blocker);
}

pub fn warn_of_deprecation(cx: &Reader<'_>, report: &mut PlanReport, release: &Loaded) {
    for change in &report.changes {
        let runtime = release.slots.get(&change.logical_id).and_then(|slot| slot.runtime.as_ref());
        let notice = runtime
            .and_then(|runtime| cx.catalogue().deprecation(runtime, context::today(cx.now())));
        report.warnings.extend(notice.map(|notice| Warning {
            code: "deprecated_runtime".to_owned(),
            message: format!("{}: {notice}", change.logical_id),
        }));
    }
}
