//! What the engine does without CloudFormation.

use hotdrop_cloud::{CloudError, ErrorKind, functions::Reply};
use hotdrop_provider::{Drift, Preview, Properties, ProviderError};
use serde_json::json;

use crate::support::*;

async fn apply(
    account: &Account,
    id: &str,
    properties: &Properties,
    force: bool,
) -> Result<(), ProviderError> {
    account.providers.prepare_update(id, properties, force).await?.apply().await
}

#[tokio::test(start_paused = true)]
async fn a_preview_changes_nothing() {
    let (account, id) = Account::with_thing().await;
    let preview = async |inputs| account.providers.preview(&id, &properties(inputs)).await.unwrap();
    assert_eq!(preview(json!({"zone": "a"})).await, Preview::Unchanged);
    let update = preview(json!({"value": 2})).await;
    assert!(update.is_hotswappable(&["id".into(), "where.port".into()]));
    assert!(!update.is_hotswappable(&["echo".into()]));
    assert_eq!(
        preview(json!({"name": "b"})).await,
        Preview::Replace { replaces: vec!["name".into()], delete_before_replace: true }
    );
    assert!(matches!(preview(json!({"value": "invalid"})).await, Preview::Invalid(_)));
    account.fake.replies.lock().unwrap().push(("check", Ok(Reply::TimedOut)));
    assert_eq!(preview(json!({"value": 2})).await, Preview::Unknown);
    account.saw("check, diff, check, diff, check, diff, check");
}

#[tokio::test(start_paused = true)]
async fn neither_a_repeat_nor_the_settle_updates_again() {
    let (account, id) = Account::with_thing().await;
    for _ in 0..2 {
        apply(&account, &id, &properties(json!({"value": 2})), false).await.unwrap();
    }
    let settle = account.send("Update", &id, json!({"value": "2"})).await;
    assert_eq!(settle.data.expose()["echo"], "2");
    assert_eq!(account.providers.attributes(&id).await.unwrap(), Some(settle.data));
    account.saw("check, diff, update t1 to 2");
}

#[tokio::test(start_paused = true)]
async fn an_undo_reverses_an_update_even_one_that_failed() {
    let (account, id) = Account::with_thing().await;
    let before = account.providers.current(&id).await.unwrap().unwrap();
    let failing = properties(json!({"value": 2, "fail": "init"}));
    assert!(!apply(&account, &id, &failing, false).await.unwrap_err().is_retryable());
    apply(&account, &id, &before, false).await.unwrap();
    account.saw("check, diff, update t1 to 2, update t1 to 1");
}

#[tokio::test(start_paused = true)]
async fn a_hotswap_never_replaces_and_says_whether_to_retry() {
    let (account, id) = Account::with_thing().await;
    let moved = properties(json!({"zone": "b"}));
    let error = apply(&account, &id, &moved, false).await.unwrap_err();
    assert!(matches!(error, ProviderError::NeedsReplacement(_)) && !error.is_retryable());
    account.saw("check, diff");

    let busy = ("check", Err(CloudError::new(ErrorKind::Transient, "Invoke", "Busy", "")));
    *account.fake.replies.lock().unwrap() = vec![busy; 10];
    assert!(apply(&account, &id, &moved, false).await.unwrap_err().is_retryable());
}

#[tokio::test(start_paused = true)]
async fn drift_is_found_and_repaired() {
    let (account, id) = Account::with_thing().await;
    let drift = async || account.providers.read_drift(&id).await.unwrap();
    let repair = async || apply(&account, &id, &properties(json!({})), true).await;
    let set = |live| account.world.lock().unwrap().things.insert("t1".into(), object(live));

    set(json!({"value": 1, "visits": 9}));
    assert_eq!(drift().await, Drift::InSync);
    set(json!({"value": "edited"}));
    assert_eq!(drift().await, Drift::Drifted(vec!["value".into()]));
    repair().await.unwrap();
    assert_eq!(account.last_olds()["value"], "edited");
    account.saw("read t1, read t1, read t1, update t1 to 1");

    account.world.lock().unwrap().things.clear();
    assert_eq!(drift().await, Drift::Gone);
    assert!(matches!(repair().await, Err(ProviderError::NewId)));
    assert_eq!(drift().await, Drift::InSync);
    account.saw("read t1, read t1, create t2, read t2");
}

#[tokio::test(start_paused = true)]
async fn unimplemented_methods_get_their_defaults() {
    let (account, id) = Account::with_thing().await;
    let unimplemented = Ok(Reply::Payload(r#"{"unimplemented": true}"#.into()));
    let methods = ["check", "diff", "update", "read", "delete"];
    account.fake.replies.lock().unwrap().extend(methods.map(|it| (it, unimplemented.clone())));

    let response = account.send("Update", &id, json!({"zone": "b"})).await;
    assert_eq!(response.data.expose()["echo"], "1");
    assert_eq!(account.providers.read_drift(&id).await.unwrap(), Drift::InSync);
    succeeded(account.send("Delete", &id, json!({})).await);
    assert_eq!(account.providers.current(&id).await.unwrap(), None);
    assert!(account.fake.replies.lock().unwrap().is_empty());
}
