use std::time::Duration;

use hotdrop_cloud::{ErrorKind, Result};
use hotdrop_protocol::Secret;

use crate::error::local;

const ATTEMPTS: u32 = 3;

/// Without this answer, a stack waits for an hour.
pub async fn answer_custom_resource(url: &Secret, body: Vec<u8>) -> Result<()> {
    // The URL is a credential, and must not reach a message.
    let failed = |error: reqwest::Error| {
        local(ErrorKind::Transient, "AnswerCustomResource", error.without_url())
    };
    let client =
        reqwest::Client::builder().timeout(Duration::from_secs(3)).build().map_err(failed)?;
    let mut attempt = 1;
    loop {
        // It is signed for an empty content type.
        let sent =
            client.put(url.expose()).header("content-type", "").body(body.clone()).send().await;
        match sent.and_then(reqwest::Response::error_for_status) {
            Err(_) if attempt < ATTEMPTS => attempt += 1,
            answered => return answered.map(drop).map_err(failed),
        }
    }
}
