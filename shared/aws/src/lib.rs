//! The cloud traits over the AWS SDK: paging, error classes and pacing.
