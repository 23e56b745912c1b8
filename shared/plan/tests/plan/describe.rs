//! What each function should look like, and where code is.

use hotdrop_plan::{DesiredFunction, Facts, LayerRef, Variable, VersionRef, describe};
use hotdrop_protocol::function::Setting;
use serde_json::json;

use crate::support::*;

pub fn described(source: &impl Source) -> Vec<DesiredFunction> {
    let model = source.model();
    let (functions, rounds) = answered(&model, Facts::new(), |facts| describe(&model, facts));
    assert!(rounds.len() <= 1, "{rounds:?}");
    functions
}

#[test]
fn everything_known_is_described_with_its_default() {
    let values = variables(
        json!({"QUEUE": {"Fn::GetAtt": "Queue.QueueName"}, "SECRET": "{{resolve:ssm:key}}"}),
    );
    let tags = json!({"Tags": [{"Key": "own", "Value": "1"}, {"Key": "team", "Value": "api"}], "RecursiveLoop": "Terminate"});
    let mut release =
        set(&with_layer(&aliased("a.zip", "V1"), "l.zip"), "Api", patch(&values, tags)).release();
    release.tags.insert("team".into(), "shop".into());

    let DesiredFunction { change, role, aliases } = described(&release).remove(0);
    assert_eq!(change.code.unwrap().sha256.as_deref(), Some("sha-a.zip"));
    assert!(change.settings.contains(&Setting::Timeout(3)));
    let with_separate_call: Vec<_> =
        change.settings.into_iter().filter(Setting::has_separate_call).collect();
    assert_eq!(
        with_separate_call,
        [Setting::ReservedConcurrentExecutions(None), Setting::RecursiveLoop("Terminate".into())]
    );
    let values: Vec<_> = change.environment.unwrap().into_values().collect();
    assert_eq!(values, [Variable::Set("shop-Queue".into()), Variable::Keep { fallback: None }]);
    assert_eq!(
        change.layers.unwrap(),
        [LayerRef::Arn("arn:aws:lambda:eu-west-1:111122223333:layer:shop-Shared:3".into())]
    );
    assert_eq!(change.set_tags, [("own".into(), "1".into())].into());
    assert_eq!(role.as_deref(), Some("arn:aws:iam::111122223333:role/api"));
    assert_eq!(aliases[0].to, VersionRef::Existing("7".into()));
}

#[test]
fn what_is_not_certain_is_left_out() {
    let change = |changes| described(&function(changes)).remove(0).change;
    assert_eq!(change(inline("import cfnresponse")).code, None);
    assert_eq!(change(code("gone.zip")).code.unwrap().sha256, None);
    assert!(
        change(json!({"Timeout": {"Fn::ImportValue": "gone"}}))
            .settings
            .iter()
            .all(|s| s.property() != "Timeout")
    );
    assert!(change(image("host/api:a")).settings.iter().all(|s| s.property() != "Handler"));

    let weighted = set(
        &aliased("a.zip", "V1"),
        "Live",
        json!({"RoutingConfig": {"AdditionalVersionWeights": []}}),
    );
    assert!(described(&weighted)[0].aliases.is_empty());
    assert!(described(&patch(&weighted, json!({"Transform": "Mine"}))).is_empty());
}

#[test]
fn a_code_slot_changes_exactly_when_cloudformation_would_act() {
    let base = aliased("a.zip", "V1");
    let slot = |id, changes| set(&base, id, changes).model().code_slots().remove("Api").unwrap();
    let before = slot("Api", json!({}));
    assert_eq!(slot("Api", json!({"Timeout": 9, "Code": {"S3ObjectStorageMode": "COPY"}})), before);
    assert_ne!(slot("Api", code("b.zip")).identity, before.identity);
    assert_ne!(slot("V1", json!({"Description": "new"})).versions["V1"], before.versions["V1"]);

    let pinned = base.dropped("Api", "new").model().code_slots().remove("Api").unwrap();
    assert_eq!(pinned.named, before.named);
    assert_ne!(pinned.identity, before.identity);
    assert_eq!(pinned.code.unwrap().sha256.as_deref(), Some("sha-new"));
}
