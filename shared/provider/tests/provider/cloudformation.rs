//! Create, Update and Delete, with the rollbacks that CloudFormation sends after them.

use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_resource_is_created_updated_and_deleted() {
    let (account, id) = Account::with_thing().await;
    let response = account.send("Update", &id, json!({"value": 2})).await;
    assert_eq!(json!(response.data), json!({"id": "t1", "echo": "2", "where.port": "80"}));
    assert_eq!(succeeded(response), id);
    account.saw("check, diff, update t1 to 2");
    let olds = json!({"value": "1", "zone": "a", "echo": "1", "where": {"port": 80}});
    assert_eq!(account.last_olds(), olds);

    for _ in 0..2 {
        succeeded(account.send("Delete", &id, json!({})).await);
    }
    account.saw("delete t1");
}

#[tokio::test(start_paused = true)]
async fn a_failed_check_names_the_property_and_its_rollback_does_nothing() {
    let (account, id) = Account::with_thing().await;
    let invalid = json!({"value": "invalid"});
    failed(account.send("Update", &id, invalid.clone()).await, "`value`: is bad");
    assert_eq!(account.last_olds(), json!({"value": "1", "zone": "a"}));
    succeeded(account.send("Update", &id, json!({})).await);

    let never_made = failed(account.send("Create", "", invalid.clone()).await, "`value`");
    succeeded(account.send("Delete", &never_made, invalid).await);
    account.saw("check, check");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_creates_first_and_leaves_the_delete_to_cloudformation() {
    let (account, old) = Account::with_thing().await;
    assert_ne!(succeeded(account.send("Update", &old, json!({"zone": "b"})).await), old);
    succeeded(account.send("Delete", &old, json!({})).await);
    account.saw("check, diff, create t2, delete t1");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_deleted_first_can_be_rolled_back() {
    let (account, id) = Account::with_thing().await;
    assert_eq!(succeeded(account.send("Update", &id, json!({"name": "b"})).await), id);
    account.saw("check, diff, delete t1, create t2");

    failed(account.send("Update", &id, json!({"name": "c", "fail": "throw"})).await, "`create`");
    assert_eq!(succeeded(account.send("Update", &id, json!({"name": "b"})).await), id);
    account.saw("check, diff, delete t2, create t3, check, create t4");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_with_the_same_id_is_not_deleted() {
    let (account, id) = Account::with_thing().await;
    assert_eq!(succeeded(account.send("Update", &id, json!({"zone": "b", "id": "t1"})).await), id);
    account.saw("check, diff, create t1");
}

#[tokio::test(start_paused = true)]
async fn what_did_not_initialise_is_deleted_by_the_rollback() {
    let account = Account::new();
    let id = failed(account.send("Create", "", json!({"fail": "init"})).await, "not ready; cold");
    succeeded(account.send("Delete", &id, json!({})).await);
    account.saw("check, create t1, delete t1");
    assert_eq!(account.last_olds()["echo"], "1");

    let (account, id) = Account::with_thing().await;
    let response = account.send("Update", &id, json!({"zone": "b", "fail": "init"})).await;
    assert_eq!(failed(response, "cold"), id);
    succeeded(account.send("Update", &id, json!({})).await);
    account.saw("check, diff, create t2, delete t2");
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_failed_update_writes_the_earlier_inputs() {
    for fail in ["throw", "init", "hang"] {
        let (account, id) = Account::with_thing().await;
        failed(account.send("Update", &id, json!({"value": 2, "fail": fail})).await, "`update`");
        succeeded(account.send("Update", &id, json!({})).await);
        account.saw("check, diff, update t1 to 2, update t1 to 1");
    }
}

#[tokio::test(start_paused = true)]
async fn another_build_of_the_provider_replaces_nothing() {
    let (account, id) = Account::with_thing().await;
    let moved = json!({"Provider": format!("{PROVIDER}:2"), "ServiceToken": "other"});
    assert_eq!(succeeded(account.send("Update", &id, moved.clone()).await), id);
    account.saw("");
    assert_eq!(account.providers.current(&id).await.unwrap(), Some(properties(moved)));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_resource_can_be_deleted_but_not_updated() {
    let account = Account::new();
    succeeded(account.send("Delete", "../../policy", json!({"Provider": "nonsense"})).await);
    failed(account.send("Update", "unknown", json!({})).await, "no record");
    account.saw("");
}
