//! What Terraform's `aws_lambda_function` exports.

use std::collections::BTreeMap;

use hotdrop_cloud::functions::LATEST;

use crate::{Result, context::Reader};

pub async fn function_outputs(cx: &Reader<'_>) -> Result<Option<BTreeMap<String, String>>> {
    let (lambda, name) = (&cx.functions, cx.target.name());
    let (live, newest) = futures::try_join!(lambda.get(name, None), lambda.newest_version(name))?;
    Ok(live.map(|live| {
        let version = newest.map_or(LATEST.to_owned(), |newest| newest.version);
        let outputs = [
            ("qualified_arn", format!("{}:{version}", live.arn)),
            ("arn", live.arn),
            ("version", version),
            ("last_modified", live.modified.map(|time| time.to_string()).unwrap_or_default()),
            ("source_code_hash", live.code_sha256.into()),
            ("vpc_id", live.vpc_id.unwrap_or_default()),
        ];
        outputs.map(|(key, value)| (key.to_owned(), value)).into()
    }))
}
