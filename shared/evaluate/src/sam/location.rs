//! `CodeUri` and `ContentUri`.

use hotdrop_template::Node;
use percent_encoding::percent_decode_str;

use crate::{Value, evaluator::Evaluator, syntax::intrinsic};

/// SAM refuses a call in place of the whole location, unless LanguageExtensions has replaced it.
pub(super) fn checked(evaluator: &Evaluator, node: &Node, location: Value) -> Value {
    if intrinsic(node).is_some() && !evaluator.transforms.serverless_sees_values {
        return Value::opaque("location", location);
    }
    lower(location)
}

/// To Lambda's `Code` or `Content`. A local path stays text, as it does in a plain function.
pub(super) fn lower(location: Value) -> Value {
    match &location {
        Value::Text(uri) => match parse_s3_uri(uri.as_str()) {
            Some(parts) => parts.secret_if(location.is_secret()),
            None => location,
        },
        Value::Map(parts) => {
            let names = [
                ("S3Bucket", "Bucket"),
                ("S3Key", "Key"),
                ("S3ObjectVersion", "Version"),
                ("S3ObjectStorageMode", "StorageMode"),
            ];
            Value::map(names.map(|(to, from)| (to, parts.get(from).cloned().unwrap_or_default())))
        }
        Value::Absent => location,
        _ => Value::opaque("location", location),
    }
}

/// As Python's `urlparse` and `parse_qs` read it: the version is decoded, and the key is not.
fn parse_s3_uri(uri: &str) -> Option<Value> {
    let uri = uri.trim_start_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], "");
    let (_, rest) =
        uri.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"))?;
    let rest = rest.split_once('#').map_or(rest, |(before, _)| before);
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (bucket, key) = path.split_once('/').filter(|(bucket, _)| !bucket.is_empty())?;
    let versions = query.split('&').filter_map(|pair| pair.strip_prefix("versionId="));
    let version = match versions.filter(|version| !version.is_empty()).collect::<Vec<_>>()[..] {
        [only] => Value::text(percent_decode_str(&only.replace('+', " ")).decode_utf8_lossy()),
        _ => Value::Absent,
    };
    Some(Value::map([
        ("S3Bucket", bucket.into()),
        ("S3Key", key.trim_start_matches('/').into()),
        ("S3ObjectVersion", version),
    ]))
}
