use hotdrop_protocol::CodeHash;
use hotdrop_template::Position;

/// Why a definition is refused. It names a field and never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}, line {}: {message}", at.line)]
pub struct Error {
    pub file: String,
    pub at: Position,
    /// The field, the cause, then the fix.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`source_code_hash` is {expected}, but the code's hash is {found}; upload the matching code, \
     or correct the hash"
)]
pub struct HashMismatch {
    pub expected: CodeHash,
    pub found: CodeHash,
}
