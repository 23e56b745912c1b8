//! A target or the whole deployer is left, and other tools can go on from there.

use serde_json::json;

use crate::harness::{Deployer, assert_contains};

#[test]
fn forget_settles_and_uninstall_leaves_no_stack_unsettled() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (left, kept) = (deployer.stack("left"), deployer.stack("kept"));
    for stack in [&left, &kept] {
        stack.create(&stack.app(&["Api"], "a"));
        stack.drop_template(&stack.app(&["Api"], "b")).succeeds_by("hotswap");
    }

    left.ok("forget", &[]);
    assert_contains(&left.recorded_template(), "ApiVersionb");
    assert_eq!(left.fails("status", &[])["error"]["code"], "not_found");
    assert_eq!(deployer.ok(&["status"])["targets"].as_array().unwrap().len(), 1);
    assert_eq!(left.deploy_elsewhere(&left.app(&["Api"], "c"), &[]), "UPDATE_COMPLETE");
    // Its old drops are still in the bucket, and neither a sweep nor an import brings them back.
    deployer.cloud.fire_schedule();
    left.drop_code("Api", "d").ends(hotdrop_protocol::report::State::Rejected, "not_adopted");
    left.ok("import", &[]);
    left.await_rest();
    assert_eq!(left.serves("Api"), "c");

    let refusal =
        json!({"kind": "error", "status": 400, "code": "ValidationError", "message": "not today"});
    let fault = kept.fault("CreateChangeSet", "", None, refusal);
    for command in [&["forget", "kept"][..], &["uninstall"]] {
        assert_eq!(deployer.fails(command)["error"]["code"], "unsettled");
    }
    deployer.cloud.remove_fault(&fault);
    deployer.ok(&["uninstall"]);
    assert_contains(&kept.recorded_template(), "ApiVersionb");
    assert_eq!(kept.serves("Api"), "b");
}
