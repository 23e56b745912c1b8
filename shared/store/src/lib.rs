//! Releases, journals and leases in S3, by conditional writes.
