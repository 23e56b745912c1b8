//! CloudFormation's drift detection, for the resources that we do not compare ourselves.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_cloud::stacks::{Detection, ResourceDrift, STACK_TYPE};
use hotdrop_plan::{Touched, is_stage_swapped};
use hotdrop_protocol::{ResourcePath, policy::Policy, report::Drifted};
use hotdrop_store::record::Record;

use crate::{Result, context::Reader, error::ok_unless_retryable, flow::Flow, hotswap::DELETED};

const LONGEST_DETECTION: Duration = Duration::from_secs(30 * 60);

/// The detection would run with the handlers' rights, which do not let it read most resources.
const NO_ROLE: &str = "CloudFormation's drift detection is skipped, since the stack has no service \
                       role; it gets one with its next change set or settle";

/// CloudFormation's findings for these types are ignored, since it would take an unsettled hotswap
/// for drift. Each nested stack gets a detection of its own.
const COMPARED_ELSEWHERE: [&str; 5] = [
    "AWS::Lambda::Function",
    "AWS::Lambda::Version",
    "AWS::Lambda::Alias",
    "AWS::Lambda::LayerVersion",
    STACK_TYPE,
];

/// The root stack and the nested ones, which a detection of the root skips.
fn stacks_to_detect(record: &Record) -> Vec<(ResourcePath, String)> {
    let Some(root) = &record.stack else { return Vec::new() };
    let parents: BTreeSet<_> =
        root.physical_ids.keys().filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    let nested = parents
        .into_iter()
        .filter_map(|path| Some((ResourcePath::from(path), root.physical_ids.get(path)?.clone())));
    nested.chain([(ResourcePath::default(), root.id.clone())]).collect()
}

pub async fn begin_detection(cx: &Reader<'_>, record: &mut Record) -> Result<()> {
    if !record.drift.detections.is_empty() {
        return Ok(());
    }
    record.drift.incomplete = None;
    if cx.stack().await?.is_some_and(|stack| stack.role.is_none()) {
        record.drift.resources.clear();
        record.drift.incomplete = Some(NO_ROLE.to_owned());
        record.drift.detected_at = Some(cx.now());
        return Ok(());
    }
    for (path, stack) in stacks_to_detect(record) {
        match cx.stacks.detect_drift(&stack).await {
            Ok(id) => {
                record.drift.detections.insert(path, id);
            }
            Err(error) => {
                record.drift.incomplete = Some(cx.failure_unless_retryable(error.into())?.message)
            }
        }
    }
    record.drift.detected_at = Some(cx.now());
    Ok(())
}

pub async fn continue_detection(cx: &Reader<'_>, record: &mut Record) -> Result<Flow> {
    let drift = &record.drift;
    let (Some(began), false) = (drift.detected_at, drift.detections.is_empty()) else {
        return Ok(Flow::Rest);
    };
    let stacks = &cx.stacks;
    let mut incomplete = drift.incomplete.clone();
    for id in drift.detections.values() {
        match ok_unless_retryable(stacks.detection(id).await)? {
            Some(Detection::Finished) => {}
            Some(Detection::InProgress) if cx.since(began) < LONGEST_DETECTION => {
                return Ok(Flow::look_later(cx, began));
            }
            Some(Detection::Failed(reason)) => incomplete = Some(cx.scrub(&reason)),
            _ => incomplete = Some("the detection did not end".to_owned()),
        }
    }
    let (mut resources, touched) = (Vec::new(), record.divergence.touched());
    for (path, stack) in
        stacks_to_detect(record).into_iter().filter(|(path, _)| drift.detections.contains_key(path))
    {
        let found =
            ok_unless_retryable(stacks.drifts(&stack).await)?.unwrap_or_default().into_iter();
        let others =
            found.filter(|found| !COMPARED_ELSEWHERE.contains(&found.resource_type.as_str()));
        resources.extend(others.filter_map(|found| as_drifted(&cx.policy, &path, found, touched)));
    }
    let drift = &mut record.drift;
    drift.resources = resources;
    drift.incomplete = incomplete;
    drift.detections.clear();
    Ok(Flow::Rest)
}

fn as_drifted(
    policy: &Policy,
    stack_path: &str,
    found: ResourceDrift,
    touched: &Touched,
) -> Option<Drifted> {
    let separator = if stack_path.is_empty() { "" } else { "/" };
    let path = ResourcePath::from(format!("{stack_path}{separator}{}", found.logical_id));
    let top_level = found
        .property_paths
        .iter()
        .filter_map(|path| path.split('/').find(|part| !part.is_empty()));
    // A state machine's definition, and what is hotswapped, are compared with the live release instead.
    let is_state_machine = found.resource_type == "AWS::StepFunctions::StateMachine";
    let top_level = top_level.filter(|property| {
        !(is_state_machine && property.starts_with("Definition")
            || touched.get(&path).is_some_and(|names| names.contains(*property))
            || is_stage_swapped(&found.resource_type, property, touched))
    });
    let properties: BTreeSet<_> = top_level
        .chain(found.deleted.then_some(DELETED))
        .filter(|property| !policy.ignores_drift(&path, &found.resource_type, property))
        .map(str::to_owned)
        .collect();
    (!properties.is_empty()).then(|| Drifted {
        logical_id: path,
        properties: properties.into_iter().collect(),
        repaired: false,
        note: Some(
            "hotdrop does not repair this; change it back, or deploy a change to it".to_owned(),
        ),
    })
}
