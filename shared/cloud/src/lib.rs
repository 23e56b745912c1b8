//! The calls that hotdrop makes to AWS, as traits over plain data.
