//! Masked text is never written and is no drift: neither CloudFormation's `?` nor our own `****`.

use hotdrop_protocol::{function::Setting, report::State::*};
use serde_json::{Value, json};

use crate::{
    harness::{Deployer, Folder, Stack, assert_contains, block_on, template::*},
    standalone::{create_by_hand, definition},
};

/// CloudFormation gives this back as `Gr??e`.
const TEXT: &str = "Größe";

fn imported(name: &str, template: impl Fn(&Stack) -> Value) -> (Stack<'static>, Value) {
    let stack = Deployer::shared().stack(name);
    let template = template(&stack);
    assert_eq!(stack.deploy_elsewhere(&template, &[]), "CREATE_COMPLETE");
    stack.ok("import", &[]);
    assert_contains(&stack.recorded_template(), "Gr??e");
    (stack, template)
}

/// A function that has the text in two variables: from the template itself, and from a parameter.
fn with_text_in_variables(stack: &Stack) -> Value {
    let variables = json!({"Variables": {"APP_LITERAL": TEXT, "APP_PARAMETER": {"Ref": "Label"}}});
    let mut template = with_property(stack.app(&["Api"], "a"), "Api", "Environment", variables);
    template["Parameters"] = json!({"Label": {"Type": "String", "Default": TEXT}});
    template
}

fn true_variables() -> Value {
    json!({"APP_LITERAL": TEXT, "APP_PARAMETER": TEXT})
}

#[test]
fn non_ascii_text_in_an_imported_stack_is_no_drift_and_outlasts_a_repair() {
    let (stack, _) = imported("non-ascii-drift", with_text_in_variables);
    let caller = stack.caller("Api");
    let repair = stack.ok("drift", &["--repair"]);
    assert_eq!(stack.call("Api")["env"], true_variables());
    assert_eq!(repair["drifted"], json!([]));

    stack.edit_code("Api", "by-hand");
    assert_eq!(stack.ok("drift", &["--repair"])["drifted"][0]["properties"], json!(["Code"]));
    assert_eq!(
        [&stack.call("Api")["build"], &stack.call("Api")["env"]],
        [&json!("a"), &true_variables()]
    );
    assert_eq!(caller.saw("env"), [true_variables()]);
}

#[test]
fn a_settle_waits_for_the_real_template_and_writes_no_masked_parameter_with_it() {
    let (stack, template) = imported("non-ascii-settle", with_text_in_variables);
    let caller = stack.caller("Api");
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    assert_eq!(stack.fails("settle", &[])["settle_error"]["code"], "template_lost_text");

    stack.drop_template(&template).reaches(Succeeded);
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    assert_eq!(stack.call("Api")["env"], true_variables());
    let [builds, variables] = caller.saw_each(["build", "env"]);
    assert_eq!(builds, ["a", "b"]);
    assert_eq!(variables, [true_variables()]);
}

#[test]
fn a_settle_writes_no_masked_text_into_a_resource_that_is_not_a_function() {
    let (stack, _) = imported("non-ascii-resource", |stack| {
        let label = json!({"Type": "AWS::SSM::Parameter", "Properties": {
            "Name": "/non-ascii/label", "Type": "String", "Value": TEXT,
        }});
        with_resource(stack.app(&["Api"], "a"), "Label", label)
    });
    let caller = stack.caller("Api");
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    let status = stack.deployer.run(&["settle", &stack.target, "--json"]).json();

    let request = stack.deployer.cloud.aws.ssm().get_parameter().name("/non-ascii/label");
    assert_eq!(block_on(request.send()).unwrap().parameter.unwrap().value.unwrap(), TEXT);
    assert_eq!(status["settle_error"]["code"], "template_lost_text");
    caller.assert_served(&["a", "b"]);
}

#[test]
fn the_definition_that_import_shows_can_be_pushed_and_its_stars_keep_the_live_values() {
    let function = Deployer::shared().function("starred");
    create_by_hand(&function);
    let caller = function.caller("");
    let mut shown = function.ok("import", &[])["definition"].take();
    assert_contains(&shown["environment"], "****");
    shown["timeout"] = json!(9);
    let folder = Folder::new();
    function.deployer.ok(&["push", &folder.write("function.json", &shown)]);

    let variables = json!({"APP_THEIRS": "planted-value"});
    assert_eq!(function.call("")["env"], variables);
    assert_eq!(caller.saw("env"), [variables]);
    assert!(function.function(":live").settings.contains(&Setting::Timeout(9)));
    assert_eq!(function.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn stars_for_a_variable_that_has_no_live_value_are_refused() {
    let function = Deployer::shared().function("starred-unknown");
    create_by_hand(&function);
    function.ok("import", &[]);
    let caller = function.caller("");

    let variables = json!({"variables": {"APP_THEIRS": "****", "APP_NEW": "****"}});
    let starred = definition(json!({"aliases": ["live"], "environment": variables}));
    let message = function.upload("function.json", starred).ends(Rejected, "invalid_definition");
    assert_contains(&message, "APP_NEW");
    assert_eq!(caller.saw("env"), [json!({"APP_THEIRS": "planted-value"})]);
}
