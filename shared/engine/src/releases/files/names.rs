//! Turns keys and URLs into objects, and keeps them within the uploader's own reach.

use hotdrop_protocol::{ErrorCode, release::ObjectRef};

use crate::{Error, Result, context::Reader};

/// The object for a key that is given relative to the target.
pub fn within_target(cx: &Reader<'_>, relative: &str) -> Result<ObjectRef> {
    let relative = relative.strip_prefix("./").unwrap_or(relative);
    if !is_plain(relative) || relative.contains("://") {
        return Err(Error::refused(
            ErrorCode::ForbiddenReference,
            format!(
                "{relative:?} is not a key within {}; write it like `artifacts/template.yaml`",
                cx.target
            ),
        ));
    }
    let key = format!("{}{relative}", cx.target.drop_prefix());
    Ok(cx.installation.drop_object(key))
}

/// Whether the key has no empty, `.` or `..` segment. S3 gives those no meaning, but an HTTP client
/// on the way might.
fn is_plain(key: &str) -> bool {
    key.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

/// Refuses an object of the deployer's buckets that is not this target's. The deployer can read all
/// of them, and an uploader must not do so through it.
pub fn check_reach(cx: &Reader<'_>, object: &ObjectRef) -> Result<()> {
    let prefixes = [cx.target.drop_prefix(), cx.target.kept_prefix()];
    let is_within_target =
        is_plain(&object.key) && prefixes.iter().any(|prefix| object.key.starts_with(prefix));
    // An ARN or a path could name the same bucket in other words.
    let forbidden = object.bucket.contains([':', '/'])
        || object.bucket == cx.installation.state_bucket
        || (object.bucket == cx.installation.drop_bucket && !is_within_target);
    if forbidden {
        return Err(Error::refused(
            ErrorCode::ForbiddenReference,
            format!(
                "a drop for {target} cannot name {:?}; put the file under {target}/artifacts/",
                object.to_string(),
                target = cx.target
            ),
        ));
    }
    Ok(())
}

/// The object behind an S3 URL, in path or host style.
pub fn parse_url(url: &str) -> Option<ObjectRef> {
    let (host, rest) = url.split_once("://")?.1.split_once('/')?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let decode = |text: &str| {
        Some(percent_encoding::percent_decode_str(text).decode_utf8().ok()?.into_owned())
    };
    let (bucket, key) = match host.rfind(".s3.").or_else(|| host.rfind(".s3-")) {
        Some(end) => (&host[..end], path),
        None => path.split_once('/')?,
    };
    let version =
        query.split('&').find_map(|pair| pair.strip_prefix("versionId=")).and_then(decode);
    Some(ObjectRef { bucket: decode(bucket)?, key: decode(key)?, version })
}

#[cfg(test)]
mod tests {
    use super::parse_url;

    #[test]
    fn every_style_of_url_names_the_same_object() {
        for url in [
            "https://s3.eu-west-1.amazonaws.com/my.bucket/a%20b/t.json",
            "https://my.bucket.s3.amazonaws.com/a%20b/t.json",
            "https://my.bucket.s3-eu-west-1.amazonaws.com/a%20b/t.json",
            "https://my.bucket.s3.cn-north-1.amazonaws.com.cn/a%20b/t.json",
        ] {
            assert_eq!(parse_url(url).unwrap().to_string(), "s3://my.bucket/a b/t.json", "{url}");
        }
        assert_eq!(
            parse_url("https://s3.amazonaws.com/b/k?versionId=7").unwrap().version.unwrap(),
            "7"
        );
        assert_eq!(parse_url("child.yaml"), None);
    }
}
