//! Parameters, conditions and intrinsic functions, with unknown as a value.
