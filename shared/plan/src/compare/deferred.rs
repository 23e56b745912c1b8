//! Changes to resources that alter nothing that runs, and are therefore left to the settle.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Enabled, Resource, Value};

use super::{Differences, Modified, Sides};
use crate::{path, resources::api};

/// The CDK's report of the constructs that an app uses.
const CDK_METADATA: &str = "AWS::CDK::Metadata";

/// Each is a snapshot of its API, and is followed by the stages that name it in `DeploymentId`.
const DEPLOYMENTS: [&str; 2] = ["AWS::ApiGateway::Deployment", "AWS::ApiGatewayV2::Deployment"];
const STAGES: [&str; 2] = ["AWS::ApiGateway::Stage", "AWS::ApiGatewayV2::Stage"];

/// Descriptions that CloudFormation updates in place. Secrets, SSM parameters, rules and schedules
/// are not listed, because their update writes the value or the state again too.
const DESCRIPTIONS: [(&str, &str); 11] = [
    ("AWS::ApiGateway::ApiKey", "Description"),
    ("AWS::ApiGateway::RestApi", "Description"),
    ("AWS::ApiGateway::Stage", "Description"),
    ("AWS::ApiGateway::UsagePlan", "Description"),
    ("AWS::ApiGatewayV2::Api", "Description"),
    ("AWS::ApiGatewayV2::Stage", "Description"),
    ("AWS::CloudWatch::Alarm", "AlarmDescription"),
    ("AWS::CloudWatch::CompositeAlarm", "AlarmDescription"),
    ("AWS::CodeBuild::Project", "Description"),
    ("AWS::IAM::Role", "Description"),
    ("AWS::KMS::Key", "Description"),
];

/// CodeBuild's limit, which is the lowest.
const LONGEST_DESCRIPTION: usize = 255;

/// An API with one of these imports its whole definition again at any update.
const API_BODIES: [&str; 2] = ["Body", "BodyS3Location"];

/// The new path of each Deployment that is only renamed, by its old path.
type Renames<'a> = BTreeMap<&'a str, &'a str>;

/// The paths of the added, modified and removed resources that can wait.
pub fn resources<'a>(sides: Sides<'a>, differences: &Differences<'a>) -> BTreeSet<&'a str> {
    let added: Vec<_> = (differences.added.iter())
        .filter_map(|path| Some((*path, sides.new.effective.resources.get(*path)?)))
        .collect();
    let (old, new) = (&sides.old.effective, &sides.new.effective);
    let mut renames = renamed_deployments(&added, differences);
    renames.retain(|_, path| !new.may_be_named_unseen(path));
    let whole = added.iter().chain(&differences.removed);
    let metadata = whole.filter(|(_, resource)| resource.resource_type == CDK_METADATA);
    let is_seen = |path| old.macro_over(path).or(new.macro_over(path)).is_none();
    let modified = differences.modified.values();
    // A resource that only names a Deployment in `DependsOn` is not affected when that Deployment
    // gets a new id, even if the new id brings a new snapshot.
    let redeployments = api::redeployments(sides, differences);
    let mut new_ids: Renames<'_> =
        redeployments.iter().filter_map(|it| it.old.zip(it.new)).collect();
    new_ids.extend(&renames);
    let modified =
        modified.filter(|change| is_seen(change.path) && can_wait(change, &renames, &new_ids));
    let renamed = renames.iter().flat_map(|(old, new)| [*old, *new]);
    metadata.map(|(path, _)| *path).chain(modified.map(|one| one.path)).chain(renamed).collect()
}

/// Serverless Framework gives its Deployment a new logical id each time that it packages a service.
fn renamed_deployments<'a>(
    added: &[(&'a str, &'a Resource)],
    differences: &Differences<'a>,
) -> Renames<'a> {
    let mut renames = Renames::new();
    let changed_apis = api::changed_apis(differences);
    for (path, new) in added.iter().filter(|(_, one)| DEPLOYMENTS.contains(&&*one.resource_type)) {
        let is_current = |value: &Value| {
            differences.altered_reference(value).is_none()
                && !value.has_dynamic_reference()
                && value.as_reference().is_none_or(|api| !changed_apis.contains(&*api.path))
        };
        let twin = differences.removed.iter().find(|(old_path, old)| {
            !renames.contains_key(old_path)
                && path::stack_of(old_path) == path::stack_of(path)
                && (&old.resource_type, &old.enabled) == (&new.resource_type, &Enabled::Yes)
                && (&old.properties, &old.attributes) == (&new.properties, &new.attributes)
        });
        if new.enabled == Enabled::Yes && new.properties.values().all(is_current) {
            renames.extend(twin.map(|(old_path, _)| (*old_path, *path)));
        }
    }
    renames
}

fn can_wait(change: &Modified<'_>, renames: &Renames<'_>, new_ids: &Renames<'_>) -> bool {
    if change.has_new_type() || change.has_new_id || !change.unmapped.is_empty() {
        return false;
    }
    let kind = change.new.resource_type.as_str();
    let property_can_wait = |name: &String| match name.as_str() {
        "DeploymentId" if STAGES.contains(&kind) => {
            let [old, new] = [change.before(name), change.after(name)].map(Value::as_reference);
            old.zip(new).is_some_and(|(old, new)| {
                old.attribute == new.attribute && renames.get(&*old.path) == Some(&&*new.path)
            })
        }
        _ => {
            DESCRIPTIONS.contains(&(kind, name))
                && is_accepted_description(change.after(name))
                && !API_BODIES.iter().any(|body| change.after.contains_key(*body))
        }
    };
    // CloudFormation resolves dynamic references again whenever it updates a resource, so the
    // update could change more than the description.
    let is_read_again =
        !change.properties.is_empty() && change.after.values().any(Value::has_dynamic_reference);
    kind == CDK_METADATA
        || (!is_read_again
            && change.properties.iter().all(property_can_wait)
            && change.attributes.iter().all(|name| follows_renames(change, name, new_ids)))
}

/// Whether every listed service accepts this description. A refused one would fail every settle.
fn is_accepted_description(description: &Value) -> bool {
    let is_plain = |text: &str| {
        text.len() <= LONGEST_DESCRIPTION && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
    };
    description.is_absent() || description.as_str().is_some_and(is_plain)
}

/// Whether the attribute is a `DependsOn` that only has the new ids of Deployments.
fn follows_renames(change: &Modified<'_>, attribute: &str, renames: &Renames<'_>) -> bool {
    let awaited = |resource: &Resource| -> BTreeSet<String> {
        let ids = resource.attributes.get(attribute).and_then(Value::as_list).unwrap_or_default();
        let paths = ids.iter().filter_map(Value::as_str);
        let paths = paths.map(|id| path::join(path::stack_of(change.path), id));
        paths.map(|path| renames.get(path.as_str()).map_or(&*path, |new| new).to_owned()).collect()
    };
    attribute == "DependsOn" && awaited(change.old) == awaited(change.new)
}
