//! Definitions as users write them, and what the planner makes of their templates.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use hotdrop_definition::{Definition, Error, NamedCode, alias_id};
use hotdrop_plan::{
    DesiredFunction, Environment, Facts, LayerRef, Model, Outcome, Variable, describe,
};
use hotdrop_protocol::{
    drop_key::FUNCTION,
    function::{CodeSource, Setting},
    release::{ObjectRef, Release, TemplateFile},
};

const ROLE: &str = "role: arn:aws:iam::111122223333:role/api\n";
const ZIP: &str = "runtime: python3.13\nhandler: app.handle\n";
const IMAGE: &str = "image_uri: registry.test/api@sha256:ab\nimage_config: {command: [serve]}\n";
const EVERYTHING: &str = "\
description: ${not} a substitution
memory_size: 512
timeout: 30
architectures: [arm64]
environment: {variables: {STAGE: prod, RATE: 1.10, DEBUG: no}}
layers: ['arn:aws:lambda:eu-west-1:111122223333:layer:shared:3']
vpc_config: {subnet_ids: [subnet-b, subnet-a], security_group_ids: [sg-1]}
tags: {team: shop}
aliases: [live, a-b, a_b]
ephemeral_storage: {size: 1024}
kms_key_arn: arn:aws:kms:eu-west-1:111122223333:key/1
dead_letter_config: {target_arn: 'arn:aws:sqs:eu-west-1:111122223333:dead'}
tracing_config: {mode: Active}
snap_start: {apply_on: PublishedVersions}
logging_config: {log_format: JSON, system_log_level: WARN}
file_system_config: {arn: 'arn:aws:elasticfilesystem:eu-west-1:1:access-point/a', local_mount_path: /mnt/a}
reserved_concurrent_executions: 0
";

fn parse(text: &str) -> Result<Definition, Error> {
    Definition::parse(&TemplateFile { name: "function.yaml".into(), text: text.into() }, "api")
}

fn zip(more: &str) -> Definition {
    parse(&format!("{ROLE}{ZIP}{more}")).unwrap()
}

fn object(key: &str) -> ObjectRef {
    ObjectRef { bucket: "drops".into(), key: key.into(), version: Some("v1".into()) }
}

fn model(definition: &Definition, code_hash: &str) -> Model {
    let code = match definition.named_code() {
        Some(NamedCode::Image(uri)) => CodeSource::Image(uri),
        _ => CodeSource::Object(object("code.zip")),
    };
    let template = definition.template("api", &code, code_hash);
    Model::load(&Release { template, ..Release::default() }, &Environment::default()).unwrap()
}

fn described(definition: &Definition) -> DesiredFunction {
    let (model, mut facts) = (model(definition, "hash"), Facts::new());
    loop {
        match describe(&model, &facts) {
            Outcome::Ready(mut functions) => return functions.remove(0),
            Outcome::Needs(questions) => facts.extend(questions.into_iter().map(|it| (it, None))),
        }
    }
}

fn all_settings(function: &DesiredFunction) -> Vec<Setting> {
    let variables =
        function.change.environment.clone().unwrap().into_iter().map(|entry| match entry {
            (name, Variable::Set(value)) => (name, value),
            other => panic!("{other:?} is not known"),
        });
    let layers = function.change.layers.clone().unwrap().into_iter().map(|layer| match layer {
        LayerRef::Arn(arn) => arn,
        other => panic!("{other:?} is not known"),
    });
    let mut settings = function.change.settings.clone();
    settings.extend([Setting::Environment(variables.collect()), Setting::Layers(layers.collect())]);
    sorted(settings)
}

fn sorted(mut settings: Vec<Setting>) -> Vec<Setting> {
    settings.sort_by_key(Setting::property);
    settings
}

fn examples() -> [Definition; 3] {
    [zip(""), zip(EVERYTHING), parse(&format!("{ROLE}{IMAGE}")).unwrap()]
}

#[test]
fn the_planner_reads_the_definitions_settings_from_its_template() {
    let named_like_calls =
        ["environment: {Ref: x}", "environment: {Condition: x}", "tags: {Ref: x}"];
    for definition in examples().into_iter().chain(named_like_calls.map(zip)) {
        let function = described(&definition);
        assert_eq!(all_settings(&function), sorted(definition.settings("api")));
        assert_eq!(
            (function.change.path.as_str(), function.change.name.as_str()),
            (FUNCTION, "api")
        );
        assert_eq!(function.role.as_ref(), Some(&definition.role));
        assert_eq!(function.change.set_tags, definition.tags);
        assert_eq!(function.change.code.unwrap().architecture, definition.architecture());
    }
}

#[test]
fn an_imported_function_has_the_definition_that_made_it() {
    for definition in examples() {
        let mut tags = definition.tags.clone();
        tags.insert("aws:createdBy".into(), "someone".into());
        let imported = Definition::of_live(
            &definition.role,
            definition.architecture(),
            definition.image_uri.as_deref(),
            &all_settings(&described(&definition)),
            tags,
            definition.aliases.0.iter().cloned().collect(),
            false,
        );
        assert_eq!(imported.settings("api"), definition.settings("api"));
        let written = parse(&imported.named("api").to_json()).unwrap();
        assert_eq!(written, Definition { function_name: Some("api".into()), ..definition });
    }
}

#[test]
fn the_version_changes_exactly_with_what_it_freezes() {
    let version = |more: &str, code_hash| {
        let types = model(&zip(&format!("publish: true\n{more}")), code_hash).resource_types();
        types.into_keys().find(|id| id.starts_with("Version")).unwrap()
    };
    let first = version("", "a");
    assert_ne!(version("", "b"), first);
    for frozen in ["timeout: 4", "environment: {AB: c}", "architectures: [arm64]", "description: x"]
    {
        assert_ne!(version(frozen, "a"), first, "{frozen}");
    }
    for loose in [
        "tags: {a: b}",
        "aliases: [live]",
        "reserved_concurrent_executions: 5",
        "timeout: 3\narchitectures: [x86_64]\npackage_type: Zip",
        "vpc_config: {subnet_ids: [], security_group_ids: []}",
        "logging_config: {log_format: Text, log_group: /aws/lambda/api}",
    ] {
        assert_eq!(version(loose, "a"), first, "{loose}");
    }
}

#[test]
fn aliases_imply_a_version() {
    assert_eq!(model(&zip(""), "a").resource_types().len(), 1);
    let types = model(&zip("aliases: [a-b, a_b]"), "a").resource_types();
    assert_eq!(types.len(), 4);
    assert_eq!(types[&alias_id("a-b")], "AWS::Lambda::Alias");
}

#[test]
fn both_spellings_mean_the_same_and_values_stay_as_written() {
    assert_eq!(zip("aliases: {live: {}, beta: }"), zip("aliases: [beta, live]"));
    let plain = zip("environment: {RATE: 1.10, DEBUG: no}");
    assert_eq!(plain, zip("environment: {variables: {RATE: '1.10', DEBUG: 'no'}}"));
    let expected = [("RATE".into(), "1.10".into()), ("DEBUG".into(), "no".into())];
    assert_eq!(plain.environment.variables, BTreeMap::from(expected));
}

#[test]
fn code_is_named_in_one_of_three_ways_and_its_hash_is_verified() {
    assert_eq!(zip("").named_code(), None);
    assert_eq!(zip("filename: a.zip").named_code(), Some(NamedCode::File("a.zip".into())));
    let in_bucket = zip("s3_bucket: drops\ns3_key: a.zip\ns3_object_version: v1");
    assert_eq!(in_bucket.named_code(), Some(NamedCode::Object(object("a.zip"))));
    let hash = format!("{}=", "A".repeat(43));
    let guarded = zip(&format!("source_code_hash: {hash}"));
    assert!(guarded.verify_code(&hash).is_ok() && guarded.verify_code("other").is_err());
}

#[test]
fn an_unknown_runtime_is_taken() {
    assert!(parse(&format!("{ROLE}runtime: cobol85\nhandler: main")).is_ok());
}

#[test]
fn a_refusal_names_the_field_and_its_line_but_no_secret() {
    let too_large = format!("environment: {{AB: {}}}", "hunter2".repeat(600));
    for (more, line, expected) in [
        ("memory: 128", 4, "`memory`: unknown key"),
        ("memory_size: 64", 4, "`memory_size`: the value is out of range"),
        ("publish: true\ntimeout: 901", 5, "`timeout`: the value is out of range"),
        ("ephemeral_storage:\n  size: 1", 5, "`ephemeral_storage.size`"),
        ("function_name: other", 4, "write `api`"),
        ("filename: a.zip\ns3_bucket: b\ns3_key: k", 5, "`filename` names the code already"),
        ("s3_key: k", 4, "`s3_bucket` is missing"),
        ("package_type: Image", 4, "`image_uri` is missing"),
        ("image_uri: a", 2, "`runtime`: a function that runs an image"),
        ("source_code_hash: abc", 4, "base64"),
        ("vpc_config:\n  subnet_ids: [a]\n  security_group_ids: []", 6, "security_group_ids`"),
        ("vpc_config:\n  security_group_ids: [a]", 4, "`vpc_config.subnet_ids`"),
        ("environment:\n  KEY: '{{resolve:ssm:hunter2}}'", 5, "`environment.KEY`: only"),
        ("environment:\n  variables:\n    KEY: [hunter2]", 6, "`environment.variables.KEY`"),
        ("environment:\n  KEY=hunter2: x", 4, "the name on line 5"),
        ("environment:\n  AWS_REGION: hunter2", 5, "Lambda sets this variable"),
        ("environment: {variables: {}, KEY: hunter2}", 4, "outside `variables`"),
        (too_large.as_str(), 4, "Lambda allows 4096"),
        ("tags:\n  aws:x: y", 5, "`tags.aws:x`"),
        ("aliases: ['12']", 4, "not only digits"),
        ("aliases:\n  live: {weight: 1}", 5, "has no settings"),
        ("architectures: [sparc]", 4, "`x86_64`, `arm64`"),
        ("layers: [shared]", 4, "version number"),
        ("logging_config:\n  system_log_level: WARN", 5, "`log_format: JSON`"),
    ] {
        let error = parse(&format!("{ROLE}{ZIP}{more}")).unwrap_err();
        let shown = error.to_string();
        assert!(shown.contains(expected) && !shown.contains("hunter2"), "{more}: {shown}");
        assert_eq!(error.at.line, line, "{shown}");
    }
    assert!(parse(ZIP).unwrap_err().message.contains("`role` is missing"));
    assert!(parse(ROLE).unwrap_err().message.contains("`runtime`: it is missing"));
}

#[test]
fn the_schema_knows_the_required_field_and_refuses_others() {
    let schema = schemars::schema_for!(Definition).to_value();
    assert_eq!(schema["required"], serde_json::json!(["role"]));
    assert_eq!(schema["additionalProperties"], false);
}
