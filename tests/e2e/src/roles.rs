//! With IAM enforced, each role can do its job on its own target, and nothing else.

use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, assert_contains, block_on, template::*};

#[test]
fn a_role_has_only_its_own_commands_on_its_own_target() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    // The name of one is the start of the other's.
    let (own, other) = (deployer.stack("roles"), deployer.stack("roles-eu"));
    let app = own.app(&["Api"], "a");
    let drops = [own.drop_template(&app), other.drop_template(&other.app(&["Api"], "a"))];
    drops.iter().for_each(|drop| _ = drop.succeeds_by("change_set"));
    let template = folder.write("template.json", &app);
    let readers = ["viewer", "operator", "approver"];
    let commands: [(&[&str], &[&str]); 17] = [
        (&["status"], &readers),
        (&["history"], &readers),
        (&["logs"], &["viewer"]),
        (&["plan", &template, "--target"], &["viewer"]),
        (&["rollback", "--dry-run"], &["viewer", "operator"]),
        (&["push", &template, "--target"], &["uploader"]),
        (&["rollback"], &["operator"]),
        (&["cancel"], &["operator"]),
        (&["settle"], &["operator"]),
        (&["freeze", "--reason", "a test"], &["operator"]),
        (&["unfreeze"], &["operator"]),
        (&["approve", "<target>", "d9"], &["approver"]),
        (&["reject", "<target>", "d9"], &["approver"]),
        (&["outputs"], &[]),
        (&["drift", "--repair"], &[]),
        (&["forget"], &[]),
        (&["destroy", "--yes"], &[]),
    ];
    for role in ["viewer", "uploader", "operator", "approver"] {
        let member = own.member(role);
        for ((words, allowed), stack) in
            commands.iter().flat_map(|one| [(one, &own), (one, &other)])
        {
            let mut words = words.to_vec();
            match words.iter_mut().find(|word| **word == "<target>") {
                Some(word) => *word = &stack.name,
                None => words.push(&stack.name),
            }
            let answer = member.run(&[&words[..], &["--json"]].concat()).json();
            let is_denied = answer["error"]["code"] == "access_denied";
            let may = stack.name == own.name && allowed.contains(&role);
            assert_eq!(is_denied, !may, "{role}: {words:?}: {answer}");
            // What is allowed may still have nothing to act on.
            let code = answer["error"]["code"].as_str().unwrap_or_default();
            let expected = [
                "",
                "access_denied",
                "unknown_release",
                "nothing_to_cancel",
                "not_awaiting_approval",
            ];
            assert!(expected.contains(&code), "{role}: {words:?}: {answer}");
        }
        assert_eq!(member.run(&["status", "--json"]).json()["error"]["code"], "access_denied");
    }
}

#[test]
fn a_request_is_judged_by_its_key_and_not_by_what_it_says() {
    let stack = Deployer::shared().stack("forged");
    stack.create(&stack.app(&["Api"], "a"));
    let viewer = stack.member("viewer");
    let script = "import time\n\
        key = 'stacks/forged/viewer/' + str(time.time())\n\
        s3.put_object(Bucket=sys.argv[1], Key='requests/' + key, Body=sys.argv[2].encode())\n\
        for _ in range(600):\n\
        \x20   try: print(s3.get_object(Bucket=sys.argv[1], Key='answers/' + key)['Body'].read().decode()); break\n\
        \x20   except s3.exceptions.ClientError: time.sleep(0.1)";
    for (request, code) in [
        (json!({"command": "destroy", "target": "forged", "yes": true}).to_string(), "not_allowed"),
        (json!({"command": "status", "target": "roles"}).to_string(), "not_allowed"),
        ("{\"half".to_owned(), "invalid_command"),
    ] {
        let answer: Value =
            serde_json::from_str(&viewer.with_s3(script, &[stack.bucket(), &request])).unwrap();
        assert_eq!(answer["error"]["code"], code, "{request}");
    }
    assert_eq!(stack.serves("Api"), "a");
}

#[test]
fn a_viewers_plan_reads_no_secret_and_changes_nothing() {
    const SECRET: &str = "hunter2-planted";
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let stack = deployer.stack("peeked");
    for name in ["/peeked/own", "/peeked/foreign"] {
        let put =
            deployer.cloud.aws.ssm().put_parameter().name(name).value(format!("{SECRET}{name}"));
        block_on(put.r#type("String".into()).send()).unwrap();
    }
    let from_ssm =
        |name: &str| json!({"Type": "AWS::SSM::Parameter::Value<String>", "Default": name});
    let variables = json!({"Variables": {"APP_TOKEN": {"Ref": "Token"}, "APP_OWN": {"Ref": "Own"}, "APP_URL": {"Fn::Sub": "db://${Plain}@host"}}});
    let mut live = with_property(stack.app(&["Api"], "a"), "Api", "Environment", variables);
    live["Parameters"] = json!({"Token": {"Type": "String", "NoEcho": true}, "Plain": {"Type": "String"}, "Own": from_ssm("/peeked/own")});
    let file = folder.write("template.json", &live);
    let [token, plain] = ["Token", "Plain"].map(|name| format!("{name}={SECRET}"));
    deployer.ok(&[
        "push",
        &file,
        "--target",
        "peeked",
        "--parameter",
        &token,
        "--parameter",
        &plain,
    ]);
    stack.upload("artifacts/notes.json", json!({"Description": SECRET}).to_string());
    stack.await_rest();
    let viewer = stack.member("viewer");
    let plan = |template: &Value, options: &[&str]| {
        let file = folder.write("planned.json", template);
        let ran = viewer.run(&[&["plan", &file, "--target", "peeked", "--json"], options].concat());
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.json()
    };
    assert_eq!(plan(&live, &[])["route"], "noop");

    // An administrator's plan shows each of these, which proves that they are ways to a value.
    let mut open = live.clone();
    open["Parameters"]["Token"] = json!({"Type": "String"});
    open["Parameters"]["Foreign"] = from_ssm("/peeked/foreign");
    let describe = |value: Value| with_property(open.clone(), "Api", "Description", value);
    let mut included = open.clone();
    let location = format!("s3://{}/stacks/peeked/artifacts/notes.json", stack.bucket());
    included["Resources"]["Api"]["Properties"]["Fn::Transform"] =
        json!({"Name": "AWS::Include", "Parameters": {"Location": location}});
    let attempts = ["Token", "Plain", "Own", "Foreign"].map(|name| describe(json!({"Ref": name})));
    let mut mark = 0;
    for (is_viewer, template) in [false, true]
        .into_iter()
        .flat_map(|who| attempts.iter().chain([&included]).map(move |it| (who, it)))
    {
        let answer = match is_viewer {
            true => plan(template, &[]),
            false => deployer.ok(&[
                "plan",
                &folder.write("planned.json", template),
                "--target",
                "peeked",
            ]),
        };
        assert_eq!(answer.to_string().contains("hunter2"), !is_viewer, "{answer:#}");
        if !is_viewer {
            mark = deployer.cloud.mark();
        }
    }

    // A right guess and a wrong one look the same, as a parameter and in a condition.
    let guesses = [SECRET, "hunter3-planted"];
    let [right, wrong] =
        guesses.map(|guess| plan(&live, &["--parameter", &format!("Token={guess}")]));
    assert_eq!(right, wrong);
    assert_contains(&right["warnings"], "not_compared");
    let [right, wrong] = guesses.map(|guess| {
        let mut template = describe(json!({"Fn::If": ["IsRight", "right", "wrong"]}));
        template["Conditions"] = json!({"IsRight": {"Fn::Equals": [{"Ref": "Token"}, guess]}});
        plan(&template, &[])
    });
    assert_eq!(right, wrong);

    assert_eq!(plan(&with_queue(live), &[])["route"], "change_set");
    assert_eq!(stack.writes_since(mark), [""; 0]);
}
