//! A model that is loaded after another is the one that would be loaded alone.

use hotdrop_plan::{Environment, Model, render};
use serde_json::json;

use crate::{nested::nest, support::*};

#[test]
fn nothing_that_differs_is_taken_from_the_earlier_model() {
    let template = patch(
        &set(
            &aliased("a.zip", "V1"),
            "Api",
            json!({"FunctionName": {"Fn::Sub": "${AWS::Region}-${Name}"}}),
        ),
        json!({"Parameters": {"Name": {"Type": "String"}}}),
    );
    let base = template.given("Name", "one").completed();
    let releases = [
        base.dropped("Api", "first"),
        base.dropped("Api", "second"),
        base.given("Name", "two"),
        set(&template, "Api", code("b.zip")).given("Name", "one"),
        nest("child", &aliased("a.zip", "V1")),
        nest("child", &aliased("a.zip", "V1")).dropped("Child/Api", "first"),
        nest("child", &aliased("b.zip", "V2")),
        base,
    ];
    let seen = |model: Model| {
        (model.code_slots(), model.inputs(), render(&model, &Default::default(), &folder()))
    };
    for earlier in releases.iter().map(Source::model) {
        for release in &releases {
            for env in [env(), Environment { region: "us-east-1".into(), ..env() }] {
                let after = Model::load_after(release, &env, Some(&earlier)).unwrap();
                assert_eq!(seen(after), seen(Model::load(release, &env).unwrap()));
            }
        }
    }
}
