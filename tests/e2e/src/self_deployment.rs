//! The deployer deploys itself, and a broken build never takes over.

use std::collections::BTreeSet;

use hotdrop_cloud::{
    objects::{Condition, Objects},
    stacks::Stacks,
};
use hotdrop_protocol::{
    CodeHash,
    function::Setting,
    handler::Handler,
    report::State::{Applying, Rejected, RolledBack, Verifying},
};
use serde_json::json;

use crate::harness::{
    Deployer, Folder, LocalCloud, PACKAGE, Stack, assert_contains, block_on, built, in_project,
    template::*, until,
};

/// The real build behind a script, which runs `first` and gives the package another hash.
pub fn build(folder: &Folder, name: &str, first: &str) -> String {
    let script = format!("#!/bin/sh\n{first}\nexec '{}'\n", built("bootstrap").display());
    folder.write(&format!("{name}/bootstrap"), &script);
    let path = folder.path(&format!("{name}.zip"));
    let script = folder.path(&format!("{name}/bootstrap"));
    std::fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    hotdrop_archive::zip_path(script, std::fs::File::create(&path).unwrap()).unwrap();
    path
}

fn hash_of(package: impl AsRef<std::path::Path>) -> BTreeSet<CodeHash> {
    [hotdrop_archive::sha256(&std::fs::read(package).unwrap()).base64().into()].into()
}

/// What the handlers' aliases serve.
fn served(own: &Stack) -> BTreeSet<CodeHash> {
    Handler::ALL.map(|handler| own.function(&format!("{}:live", handler.name())).code_sha256).into()
}

fn alias_moves(own: &Stack, mark: u64) -> Vec<String> {
    let calls = own.deployer.cloud.calls_since(mark).into_iter();
    let moves = calls.filter(|call| call.operation == "UpdateAlias" && call.status == 200);
    moves.filter_map(|call| call.resource).filter(|name| name.starts_with("hotdrop-")).collect()
}

fn users_stack(deployer: &Deployer) -> Stack<'_> {
    let stack = deployer.stack("shop");
    stack.create(&stack.app(&["Api"], "a"));
    stack
}

#[track_caller]
fn still_deploys(stack: &Stack, build: &str) {
    stack.drop_code("Api", build).succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), build);
}

fn deployer_template(edit: impl Fn(&str) -> String) -> String {
    let text = std::fs::read_to_string(in_project("infra/deployer.yaml")).unwrap();
    let edited = edit(&text);
    assert_ne!(edited, text);
    edited
}

#[test]
fn a_good_build_takes_over_during_a_users_deployment_and_can_be_rolled_back() {
    // The patterns leave out the deployer's own names.
    let options = ["--schedule", "rate(1 day)", "--stacks", "shop", "--functions", "shop-*"];
    let deployer = Deployer::install(LocalCloud::start(&[]), &options);
    let (own, stack, folder) = (deployer.itself(), users_stack(&deployer), Folder::new());
    let good = build(&folder, "good", "");
    let push = ["push", &good, "--target", "self"];
    assert_contains(&deployer.fails(&push)["error"]["message"], "hotdrop import self");
    own.ok("import", &[]);

    stack.set_policy(json!({"canary": {"steps": [50], "interval": "1h"}}));
    let in_flight = stack.drop_code("Api", "b");
    in_flight.reaches(Verifying);
    let mark = deployer.cloud.mark();
    assert_eq!(deployer.ok(&push)["route"], "hotswap");
    assert_eq!(served(&own), hash_of(&good));
    let moves = alias_moves(&own, mark);
    assert_eq!((moves.len(), moves.last().unwrap().as_str()), (6, "hotdrop-wake"));
    deployer.ok(&["doctor"]);

    // The new build takes back what the old one began, and then finishes one of its own.
    assert_eq!(stack.status()["state"], "verifying");
    deployer.run(&["cancel", "shop"]);
    in_flight.ends(RolledBack, "cancelled");
    stack.set_policy(json!({"canary": null}));
    assert_eq!(stack.serves("Api"), "a");
    still_deploys(&stack, "c");

    assert_eq!(deployer.ok(&push)["route"], "noop");
    own.ok("settle", &[]);
    let settled = own.describe().unwrap();
    let recorded = [settled.parameters["PackageSha256"].value.expose().into()].into();
    assert_eq!((served(&own), hash_of(&good)), (hash_of(&good), recorded));
    assert_contains(&settled.role.unwrap(), ":role/hotdrop/hotdrop/self/");

    // A change set that the new build has begun is ended by the old one.
    stack.fault("ExecuteChangeSet", "", Some(1), json!({"kind": "slow_stack", "seconds": 30}));
    let in_flight = stack.drop_template(&with_queue(stack.app(&["Api"], "a")));
    in_flight.reaches(Applying);
    own.ok("rollback", &[]);
    assert_eq!(served(&own), hash_of(&*PACKAGE));
    in_flight.succeeds_by("change_set");
    still_deploys(&stack, "d");

    assert_eq!(own.fails("destroy", &["--yes"])["error"]["code"], "forbidden_target");
    deployer.ok(&["uninstall"]);
    let left = block_on(deployer.cloud.aws.describe_all()).unwrap().into_iter();
    let left = left.filter(|stack| stack.status != "DELETE_COMPLETE").map(|stack| stack.name);
    assert_eq!(left.collect::<Vec<_>>(), ["shop"]);
}

#[test]
fn a_build_that_cannot_start_or_fails_later_never_takes_over() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (own, stack, folder) = (deployer.itself(), users_stack(&deployer), Folder::new());
    own.ok("import", &[]);
    let drop = |package: &str| own.upload("bootstrap.zip", std::fs::read(package).unwrap());

    own.upload("bootstrap.zip", package("python")).ends(Rejected, "invalid_package");
    let mark = deployer.cloud.mark();
    drop(&build(&folder, "dead", "exit 1")).ends(RolledBack, "probe_failed");
    // This one starts, but one of its handlers cannot reach its state.
    let lost = r#"[ "$_HANDLER" = stack_event ] && export HOTDROP_STATE_BUCKET=none"#;
    assert_contains(
        &drop(&build(&folder, "lost", lost)).ends(RolledBack, "probe_failed"),
        "StackEvent",
    );
    assert_eq!((alias_moves(&own, mark), served(&own)), (Vec::new(), hash_of(&*PACKAGE)));
    still_deploys(&stack, "b");

    // This one passes its probes, and dies once it serves. The worker that watches it dies first.
    let broken = format!("[ -e '{}' ]", folder.path("broken"));
    let fails_later = format!(
        "{broken} && exit 1\n(while kill -0 $$; do {broken} && kill $$; sleep 0.3; done) >/dev/null 2>&1 &"
    );

    let killed = json!({"match": {"operation": "Invoke", "caller": "hotdrop-wake"}, "times": 1, "effect": {"kind": "kill_caller", "when": "before"}});
    let (killed, mark) = (deployer.cloud.add_fault(killed), deployer.cloud.mark());
    let later = drop(&build(&folder, "later", &fails_later));
    until("the watching worker to die", || deployer.cloud.times_fired(&killed) == 1);
    assert_eq!(alias_moves(&own, mark).len(), 5);
    folder.write("broken", &"");

    let meanwhile = stack.drop_code("Api", "c");
    later.ends(RolledBack, "proof_failed");
    assert_eq!(served(&own), hash_of(&*PACKAGE));
    meanwhile.succeeds_by("hotswap");
    still_deploys(&stack, "d");
}

#[test]
fn a_template_reaches_the_aliases_only_through_the_probes() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (own, stack) = (deployer.itself(), users_stack(&deployer));
    own.ok("import", &[]);
    let retitled = |text: &str| text.replace("Outcomes by route", "Other title");
    let memory = |text: &str| text.replace("MemorySize: !Ref MemorySize", "MemorySize: 2048");

    let unrelated = with_queue(json!({})).to_string();
    assert_contains(
        &own.upload("template.yaml", unrelated).ends(Rejected, "invalid_template"),
        "deployer.yaml",
    );
    let unchanged = deployer_template(|text| format!("{text}\n"));
    own.upload("template.yaml", unchanged).succeeds_by("noop");

    // It needs a change set, and its handlers cannot start.
    let broken =
        deployer_template(|text| retitled(text).replace("HOTDROP_WAKE_QUEUE", "HOTDROP_OTHER"));
    let mark = deployer.cloud.mark();
    own.upload("template.yaml", broken).ends(RolledBack, "probe_failed");
    assert_eq!(alias_moves(&own, mark), [""; 0]);
    assert!(!own.recorded_template().contains("HOTDROP_OTHER"));
    still_deploys(&stack, "b");

    // The plan is that of both halves.
    let good = deployer_template(|text| memory(&retitled(text)));
    let plan = own.upload("template.yaml", good).succeeds_by("change_set")["plan"].take();
    assert_contains(&plan["changes"], "WakeAlias");
    assert!(own.function("wake:live").settings.contains(&Setting::MemorySize(2048)));
    assert_contains(&own.recorded_template(), "Other title");
    still_deploys(&stack, "c");

    // `install` has the last word, even before a settle, and a rollback does not widen its rights.
    deployer.ok(&["install", "--package", PACKAGE.to_str().unwrap(), "--providers", "provider-*"]);
    own.status_when("the install to be taken in", |status| status["settled"] == true);
    assert!(own.function("wake:live").settings.contains(&Setting::MemorySize(1769)));
    own.ok("rollback", &[]);
    let rolled_back = own.function("provider:live").settings;
    assert!(rolled_back.contains(&Setting::MemorySize(2048)));
    assert_contains(&json!(rolled_back), "function:provider-*");
    still_deploys(&stack, "d");
}

#[test]
fn a_stored_format_that_is_too_new_is_refused_and_left_as_it_is() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (own, folder, aws) = (deployer.itself(), Folder::new(), &deployer.cloud.aws);
    own.ok("import", &[]);
    let (bucket, key) = (deployer.output("StateBucket"), "targets/stacks/future/state.json");
    block_on(aws.put(bucket, key, r#"{"format": 5}"#.into(), Condition::Always)).unwrap();

    assert_eq!(deployer.fails(&["settle", "future"])["error"]["code"], "newer_format");
    let failure = deployer.fails(&["push", &build(&folder, "same", ""), "--target", "self"]);
    assert_contains(&failure["error"]["message"], "newer_format");
    assert_eq!(served(&own), hash_of(&*PACKAGE));
    assert_eq!(block_on(aws.list_versions(bucket, key)).unwrap().len(), 1);
}
