use crate::*;

fn resource(kind: &str, properties: &str) -> String {
    format!("Resources:\n  R:\n    Type: AWS::{kind}\n    Properties:\n      {properties}\n")
}

#[test]
fn a_template_with_no_local_paths_is_only_cleaned() {
    for code in [
        "{S3Bucket: b, S3Key: k}",
        "https://example.com/k",
        "!Ref Code",
        "&anchor {ZipFile: x}",
        "'{{resolve:ssm:k}}'",
    ] {
        let clean = resource("Lambda::Function", &format!("Code: {code} # é"));
        let folder = project(&[("app.yml", &format!("\u{feff}{}", clean.replace('\n', "\r\n")))]);
        let bundle = bundled(folder.path().join("app.yml"), &options(Some("s")));
        let stack = &bundle.stacks[0];
        assert_eq!(
            (stack.template.name.as_str(), stack.template.text.expose()),
            ("app.yml", clean.as_str())
        );
        assert!(stack.artifacts.is_empty());
        assert_eq!(stack.release, Default::default());
    }
}

#[test]
fn each_property_gets_the_form_that_it_takes() {
    let code_map = r#"{"S3Bucket": "drops", "S3Key": "KEY"}"#;
    let file_map = r#"{"Bucket": "drops", "Key": "KEY"}"#;
    let uri = r#""s3://drops/KEY""#;
    for (kind, properties, form, extension) in [
        ("Lambda::Function", "Code: PATH", code_map, ".zip"),
        ("Lambda::LayerVersion", "Content: PATH", code_map, ".zip"),
        ("Serverless::Function", "CodeUri: PATH", uri, ".zip"),
        ("Serverless::HttpApi", "DefinitionUri: PATH", uri, ".json"),
        ("Serverless::StateMachine", "DefinitionUri: PATH", file_map, ".json"),
        ("Serverless::GraphQLApi", "Resolvers: {Query: {get: {CodeUri: PATH}}}", uri, ".json"),
        ("StepFunctions::StateMachine", "DefinitionS3Location: PATH", file_map, ".json"),
        ("AppSync::GraphQLSchema", "DefinitionS3Location: PATH", uri, ".json"),
        ("Serverless::WebFunction", "CodeUri: PATH", uri, ".zip"),
        ("CodeCommit::Repository", "Code: {S3: PATH}", file_map, ".zip"),
        ("ElasticBeanstalk::ApplicationVersion", "SourceBundle: PATH", code_map, ".json"),
        ("Glue::Job", "Command: {ScriptLocation: PATH}", uri, ".json"),
        ("ApiGateway::RestApi", "BodyS3Location: PATH", file_map, ".json"),
        (
            "SQS::Queue",
            "Fn::Transform: {Name: AWS::Include, Parameters: {Location: PATH}}",
            uri,
            ".json",
        ),
        (
            "Serverless::Application",
            "Location: PATH",
            r#""https://s3.eu-west-1.amazonaws.com/drops/KEY""#,
            ".template",
        ),
    ] {
        let text = resource(kind, properties);
        let folder = project(&[
            ("template.yaml", &text.replace("PATH", "./a/b.json")),
            ("a/b.json", r#"{"Resources": {}}"#),
        ]);
        let bundle = bundled(&folder, &options(Some("s")));
        let stack = &bundle.stacks[0];
        let key = format!("stacks/s/{}", stack.artifacts[0].key);
        assert!(key.ends_with(extension), "{kind}");
        assert_eq!(stack.template.text.expose(), text.replace("PATH", &form.replace("KEY", &key)));
    }
}

#[test]
fn code_in_a_loop_or_behind_an_alias_is_packaged_once() {
    let text = "Resources:\n  A: &function\n    Type: AWS::Lambda::Function\n    Properties: {Code: src}\n  B: *function\n  \
                Fn::ForEach::All: [Name, [C, D], {'${Name}': *function}]\n";
    let bundle = bundled(project(&[("template.yaml", text), ("src/a", "")]), &options(Some("s")));
    assert_eq!(bundle.stacks[0].artifacts.len(), 1);
    assert_eq!(tree(&bundle.stacks[0]).to_json().matches("S3Key").count(), 3);
    assert_eq!(bundle.stacks[0].template.text.expose().lines().count(), text.lines().count());
}

#[test]
fn a_jar_goes_as_it_is_unless_it_is_broken() {
    let folder = project(&[
        ("template.yaml", &resource("Lambda::Function", "Code: app.jar")),
        ("app.jar", "<html>"),
    ]);
    assert!(
        refusal(&folder, &options(Some("s")))
            .starts_with("template.yaml, line 5: app.jar: the file is not a zip")
    );

    let jar = hotdrop_archive::zip_text("Main.class", "").unwrap();
    fs::write(folder.path().join("app.jar"), &jar).unwrap();
    let bundle = bundled(&folder, &options(Some("s")));
    assert_eq!(
        artifact(
            &bundle.stacks[0],
            resource_text(&tree(&bundle.stacks[0]), "R.Properties.Code.S3Key")
        ),
        jar
    );
}

#[test]
fn nested_templates_are_packaged_from_their_own_folders() {
    let folder = project(&[
        ("template.yaml", &resource("CloudFormation::Stack", "TemplateURL: jobs/child.yaml")),
        ("jobs/child.yaml", &resource("CloudFormation::Stack", "TemplateURL: deep/leaf.yaml")),
        (
            "jobs/deep/leaf.yaml",
            &resource("Lambda::Function", "Code: ../src\n      A: &a 1\n      B: *a"),
        ),
        ("jobs/src/a.py", "code"),
    ]);
    let china =
        Options { partition: "aws-cn".into(), region: "cn-north-1".into(), ..options(Some("s")) };
    let bundle = bundled(&folder, &china);
    let stack = &bundle.stacks[0];
    let mut template = tree(stack);
    for name in ["jobs/child.yaml", "jobs/deep/leaf.yaml"] {
        let url = resource_text(&template, "R.Properties.TemplateURL");
        let child =
            &stack.nested[url.strip_prefix("https://s3.cn-north-1.amazonaws.com.cn/").unwrap()];
        assert_eq!(child.name, name);
        assert_eq!(artifact(stack, url), child.text.expose().as_bytes());
        assert!(!hotdrop_template::needs_rewriting(child.text.expose()));
        template = hotdrop_template::parse(child.text.expose()).unwrap();
    }
    assert_eq!(
        unzip(artifact(stack, resource_text(&template, "R.Properties.Code.S3Key")), "a.py"),
        "code"
    );
}

#[test]
fn mistakes_are_reported_with_file_and_line() {
    let nest = |path| resource("CloudFormation::Stack", &format!("TemplateURL: {path}"));
    for (text, expected) in [
        (resource("Lambda::Function", "Code: dist"), "template.yaml, line 5: dist does not exist;"),
        (
            nest("template.yaml"),
            "template.yaml, line 5: template.yaml, line 5: template.yaml is nested in itself;",
        ),
        (
            nest("twice.yaml"),
            "template.yaml, line 5: twice.yaml, line 2: the key `a` is already on line 1;",
        ),
        ("parameters: {}".to_owned(), "template.yaml has no `Resources`;"),
    ] {
        let message = refusal(
            project(&[("template.yaml", &text), ("twice.yaml", "a: 1\na: 2")]),
            &options(Some("s")),
        );
        assert!(message.starts_with(expected), "{message}");
    }
    assert!(refusal(project(&[]), &options(Some("s"))).contains("holds nothing to deploy"));
}

#[test]
fn a_parameter_must_be_declared() {
    let given = |name: &str| Options {
        parameters: [(name.into(), "hunter2".into())].into(),
        ..options(Some("s"))
    };
    let bundle = bundled(app("sam/out-a"), &given("Greeting"));
    assert_eq!(bundle.stacks[0].release.parameters["Greeting"].expose(), "hunter2");
    assert!(!format!("{bundle:?} {:?}", given("Greeting")).contains("hunter2"));
    assert!(
        refusal(app("sam/out-a"), &given("greeting"))
            .starts_with("no template declares the parameter \"greeting\"")
    );
}

#[test]
fn a_folder_is_zipped_for_a_property_that_takes_a_file_or_a_folder() {
    let text = resource("Glue::Job", "Command: {ScriptLocation: job}");
    let folder = project(&[("template.yaml", &text), ("job/main.py", "code")]);
    let bundle = bundled(&folder, &options(Some("s")));
    let template = tree(&bundle.stacks[0]);
    let uri = resource_text(&template, "R.Properties.Command.ScriptLocation");
    assert_eq!(unzip(artifact(&bundle.stacks[0], uri), "main.py"), "code");
}

#[test]
fn an_s3_uri_becomes_a_map_where_cloudformation_takes_only_that() {
    let text = resource("Lambda::Function", "Code: s3://b/a/k.zip?versionId=7");
    let bundle = bundled(project(&[("template.yaml", &text)]), &options(Some("s")));
    let map = r#"Code: {"S3Bucket": "b", "S3Key": "a/k.zip", "S3ObjectVersion": "7"}"#;
    assert_eq!(bundle.stacks[0].template.text.expose(), resource("Lambda::Function", map));

    let text = resource("Serverless::StateMachine", "DefinitionUri: s3://b/k");
    let bundle = bundled(project(&[("template.yaml", &text)]), &options(Some("s")));
    assert_eq!(bundle.stacks[0].template.text.expose(), text);
}

#[test]
fn an_applications_documents_are_uploaded_if_they_exist() {
    let text = "Metadata:\n  AWS::ServerlessRepo::Application: {ReadmeUrl: README.md, LicenseUrl: LICENSE}\n\
                Resources: {}\n";
    let folder = project(&[("template.yaml", text), ("README.md", "Hello")]);
    let bundle = bundled(&folder, &options(Some("s")));
    let stack = &bundle.stacks[0];
    let uri = format!("\"s3://drops/stacks/s/{}\"", stack.artifacts[0].key);
    assert_eq!(stack.template.text.expose(), text.replace("README.md", &uri));
}

#[test]
fn a_function_with_a_handler_and_no_code_gets_the_templates_folder() {
    for (kind, path) in [("Serverless", "CodeUri"), ("Lambda", "Code.S3Key")] {
        let text = resource(&format!("{kind}::Function"), "Handler: index.handler");
        let folder = project(&[("template.yaml", &text), ("index.py", "code")]);
        let bundle = bundled(&folder, &options(Some("s")));
        let template = tree(&bundle.stacks[0]);
        let location = resource_text(&template, &format!("R.Properties.{path}"));
        assert_eq!(unzip(artifact(&bundle.stacks[0], location), "index.py"), "code");
        assert!(bundle.warnings[0].contains("the template's whole folder is zipped"));
    }
}
