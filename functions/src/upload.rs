//! An object has been dropped, as S3 or a nudge says. The event only says which target to look at,
//! and who has uploaded.

use std::{collections::BTreeMap, time::Duration};

use aws_lambda_events::{
    eventbridge::EventBridgeEvent,
    s3::{S3Bucket, S3Entity, S3Object},
};
use hotdrop_engine::{Deployer, Trigger, Upload};
use hotdrop_protocol::{access::RequestKey, drop_key, nudge};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::{HandlerError, parse},
    request,
};

const EXPECTED: &str = "an S3 event";

#[derive(Deserialize)]
struct Notification {
    #[serde(rename = "Records")]
    records: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    s3: S3Entity,
    event_time: Option<Timestamp>,
    user_identity: Option<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    principal_id: Option<String>,
}

/// One new object of the drop bucket. The bucket's own notification tells all of this.
pub struct Created {
    key: String,
    pub version: String,
    pub at: Option<Timestamp>,
    pub principal: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ObjectCreated {
    bucket: S3Bucket,
    object: S3Object,
}

pub async fn handle(
    deployer: &Deployer,
    event: Value,
    time_limit: Duration,
) -> Result<(), HandlerError> {
    // IAM limits a nudge's type and not its detail, so only the type may name the target.
    if event["source"].as_str().is_some_and(nudge::is_source) {
        let Some(target) = event["detail-type"].as_str().and_then(nudge::target_of) else {
            tracing::warn!("ignored a nudge that names no target");
            return Ok(());
        };
        let trigger = Trigger::Nudge(nudge::keys_in(&event["detail"]));
        return Ok(deployer.advance(&target, trigger, time_limit).await?);
    }
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for created in created_objects(event, &deployer.installation().drop_bucket)? {
        if let Some(key) = RequestKey::parse(&created.key) {
            request::handle(deployer, key, &created, time_limit).await?;
            continue;
        }
        let Created { key, version, principal, .. } = created;
        let proof = key.strip_prefix(drop_key::PROOFS).and_then(|token| token.parse().ok());
        // A misspelt key still gives its target a pass, which tells the uploader about the mistake.
        let meant = drop_key::probably_meant(&key);
        match (drop_key::classify(meant.as_ref().unwrap_or(&key)), proof) {
            (Some((target, _)), _) => {
                let upload = principal.map(|principal| Upload { version, principal });
                targets.entry(target).or_default().extend(upload);
            }
            (None, Some(token)) => deployer.answer_proof(token).await?,
            (None, None) => tracing::warn!(key, "ignored a stray key"),
        }
    }
    let passes = targets.iter().map(|(target, uploads)| {
        deployer.advance(target, Trigger::Upload(uploads.clone()), time_limit)
    });
    Ok(futures::future::join_all(passes).await.into_iter().collect::<Result<(), _>>()?)
}

fn created_objects(event: Value, drop_bucket: &str) -> Result<Vec<Created>, HandlerError> {
    let objects = if event["Event"] == "s3:TestEvent" {
        Vec::new()
    } else if event.get("detail").is_some() {
        let ObjectCreated { bucket, object } =
            parse::<EventBridgeEvent<_>>(EXPECTED, event)?.detail;
        vec![(bucket, object, None, None)]
    } else {
        let records = parse::<Notification>(EXPECTED, event)?.records.into_iter();
        records.map(|it| (it.s3.bucket, it.s3.object, it.event_time, it.user_identity)).collect()
    };
    let created = |(bucket, object, at, identity): (S3Bucket, S3Object, _, Option<Identity>)| {
        // EventBridge may not URL-encode its keys, but decoding such a key never changes what it
        // means to hotdrop.
        let key = decode(&object.key.unwrap_or_default());
        if bucket.name.as_deref() != Some(drop_bucket) {
            tracing::warn!(key, bucket = bucket.name, "ignored a key of another bucket");
            return None;
        }
        let principal = identity.and_then(|identity| identity.principal_id);
        Some(Created { key, version: object.version_id.unwrap_or_default(), at, principal })
    };
    Ok(objects.into_iter().filter_map(created).collect())
}

fn decode(form_encoded: &str) -> String {
    percent_encoding::percent_decode_str(&form_encoded.replace('+', " "))
        .decode_utf8_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(event: &str) -> Vec<String> {
        let bucket = "hotdrop-drop-000000000000-us-east-1";
        let objects = created_objects(serde_json::from_str(event).unwrap(), bucket);
        objects
            .unwrap()
            .iter()
            .map(|one| drop_key::classify(&one.key).unwrap().0.to_string())
            .collect()
    }

    #[test]
    fn both_shapes_name_their_target_and_a_test_event_names_none() {
        assert_eq!(names(include_str!("../events/upload.json")), ["stacks/hello"]);
        assert_eq!(names(include_str!("../events/upload-eventbridge.json")), ["stacks/hello"]);
        assert!(names(r#"{"Service": "Amazon S3", "Event": "s3:TestEvent"}"#).is_empty());
    }

    #[test]
    fn another_bucket_is_ignored_and_nonsense_is_an_error() {
        let event = serde_json::from_str(include_str!("../events/upload.json")).unwrap();
        assert!(created_objects(event, "other").unwrap().is_empty());
        for event in [json!(null), json!({}), json!({"Records": [1]}), json!({"detail": {}})] {
            assert!(matches!(
                created_objects(event, "b"),
                Err(HandlerError::MalformedEvent { .. })
            ));
        }
    }

    #[test]
    fn a_key_is_decoded_exactly_once() {
        assert_eq!(decode("a+b%2Bc%2520%C3%A9"), "a b+c%20é");
    }
}
