//! AWS's partitions.

/// The domain under which a partition's services answer. For a partition that is not known, the usual one.
pub fn url_suffix(partition: &str) -> &'static str {
    known_url_suffix(partition).unwrap_or("amazonaws.com")
}

/// Like [`url_suffix`], but `None` for a partition that is not known.
pub fn known_url_suffix(partition: &str) -> Option<&'static str> {
    Some(match partition {
        "aws" | "aws-us-gov" => "amazonaws.com",
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => return None,
    })
}
