//! Repeated deliveries, crashes, and providers that misbehave.

use std::time::Duration;

use hotdrop_cloud::{CloudError, ErrorKind, functions::Reply};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn error(kind: ErrorKind, code: &str) -> hotdrop_cloud::Result<Reply> {
    Err(CloudError::new(kind, "Invoke", code, ""))
}

fn answer(text: impl Into<String>) -> hotdrop_cloud::Result<Reply> {
    Ok(Reply::Payload(text.into().into()))
}

#[tokio::test(start_paused = true)]
async fn a_request_acts_once_whenever_it_comes_again() {
    let (account, id) = Account::with_thing().await;
    let request = account.request("Update", &id, json!({"name": "b"}));
    let (first, second) = tokio::join!(account.deliver(&request), account.deliver(&request));
    succeeded(account.send("Delete", &id, json!({})).await);
    assert_eq!([&first, &second], [&account.deliver(&request).await; 2]);
    succeeded(first);
    account.saw("check, diff, delete t1, create t2, delete t2");
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_an_update_is_repeated_and_a_create_is_not() {
    let (account, id) = Account::with_thing().await;
    let update = account.request("Update", &id, json!({"value": 2}));
    let create = account.request("Create", "", json!({}));
    for request in [&update, &create] {
        timeout(Duration::from_millis(500), account.deliver(request)).await.unwrap_err();
    }
    account.saw("check, diff, update t1 to 2, check, create t2");
    sleep(LIMIT / 2).await;
    succeeded(account.deliver(&update).await);
    failed(account.deliver(&create).await, "cut short");
    account.saw("check, diff, update t1 to 2, check");
}

#[tokio::test(start_paused = true)]
async fn any_reply_to_create_gets_an_answer_and_a_delete_that_does_nothing() {
    let long = json!({"error": {"message": "\u{1f4a5}\"".repeat(9000), "id": null}}).to_string();
    for (reply, reason) in [
        (answer("null"), "protocol"),
        (answer("not json"), "protocol"),
        (answer(r#"{"id": 7}"#), "protocol"),
        (answer(r#"{"id": ""}"#), "protocol"),
        (answer(r#"{"unimplemented": true}"#), "not implemented"),
        (answer(long), "failed"),
        (Ok(Reply::Error(r#"{"errorMessage": "no module"}"#.into())), "no module"),
        (Ok(Reply::TimedOut), "in time"),
        (error(ErrorKind::NotFound, "ResourceNotFoundException"), "cannot be called"),
        (error(ErrorKind::Transient, "ServiceException"), "cannot be called"),
    ] {
        let account = Account::new();
        account.fake.replies.lock().unwrap().push(("create", reply));
        let id = failed(account.send("Create", "", json!({})).await, reason);
        succeeded(account.send("Delete", &id, json!({})).await);
        account.saw("check");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_throttled_is_made_again() {
    let account = Account::new();
    let throttled = ("create", error(ErrorKind::Transient, "TooManyRequestsException"));
    account.fake.replies.lock().unwrap().push(throttled);
    succeeded(account.send("Create", "", json!({})).await);
}

#[tokio::test(start_paused = true)]
async fn a_hang_is_answered_before_the_service_timeout() {
    let (account, start) = (Account::new(), Instant::now());
    failed(
        account.send("Create", "", json!({"fail": "hang", "ServiceTimeout": 5})).await,
        "in time",
    );
    assert!(start.elapsed() < Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_done_that_cannot_be_recorded() {
    for (kind, reason) in [(ErrorKind::Denied, "PutObject"), (ErrorKind::Transient, "in time")] {
        let account = Account::new();
        *account.fake.write_fault.lock().unwrap() = Some(kind);
        failed(account.send("Create", "", json!({})).await, reason);
        account.saw("");
    }
}

#[tokio::test(start_paused = true)]
async fn large_outputs_and_reasons_are_cut_to_fit() {
    let account = Account::new();
    let response = account.send("Create", "", json!({"value": "x".repeat(5000)})).await;
    assert_eq!(json!(response.data), json!({"id": "t1", "where.port": "80"}));

    let failures = vec![json!({"property": "p", "reason": "\u{e9}\"".repeat(400)}); 20];
    let reply = answer(json!({"failures": failures}).to_string());
    account.fake.replies.lock().unwrap().push(("check", reply));
    failed(account.send("Create", "", json!({})).await, "`p`");
}

#[tokio::test(start_paused = true)]
async fn a_function_that_the_guard_refuses_is_never_called() {
    let account = Account::new();
    let other = PROVIDER.replace("things", "deployer");
    failed(account.send("Create", "", json!({"Provider": other})).await, "out of reach");
    failed(account.send("Create", "", json!({"Provider": "things"})).await, "`Provider`");
    account.saw("");
}

#[tokio::test(start_paused = true)]
async fn neither_inputs_nor_the_response_url_are_shown() {
    let account = Account::new();
    let request = account.request("Create", "", json!({"value": "hunter2", "fail": "throw"}));
    let response = account.deliver(&request).await;
    let shown = format!("{request:?} {}", response.body());
    assert!(!shown.contains("hunter2") && !shown.contains("signed"), "{shown}");
    failed(response, "cannot take");
}
