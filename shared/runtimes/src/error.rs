use std::io;

use hotdrop_archive::NotAZip;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "hotdrop cannot build source for the runtime {runtime:?}; use one of {}, add it to the \
     policy's `runtimes`, or drop a ready-made package",
    available.join(", ")
)]
pub struct UnknownRuntime {
    pub runtime: String,
    pub available: Vec<String>,
}

/// A policy's runtime that no build could use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the runtime {id:?} {problem}")]
pub struct InvalidRuntime {
    pub id: String,
    pub problem: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    UnknownRuntime(#[from] UnknownRuntime),
    #[error("the source is refused: {0}")]
    Source(ZipFault),
    #[error("the installed dependencies are refused: {0}")]
    Dependencies(ZipFault),
    #[error("the source and its dependencies do not fit together: {0}")]
    Package(ZipFault),
    #[error(
        "the source has no {} at its top level; add it, and zip the folder's contents, not the folder",
        .0.join(" or ")
    )]
    NoDependencyFile(Vec<String>),
    #[error(
        "the source has {0:?} and {1:?} at its top level, so it is unclear what to build; keep one"
    )]
    TwoDependencyFiles(String, String),
    #[error("cannot write the package: {0}")]
    Write(io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum ZipFault {
    #[error(transparent)]
    NotAZip(#[from] NotAZip),
    #[error("the zip holds no files; zip the folder's contents")]
    Empty,
    #[error("{0:?} lies outside the folder; zip from inside it, with relative paths")]
    Escapes(String),
    #[error("{0:?} links out of the folder, or to itself; put a copy in its place")]
    LinksOut(String),
    #[error("{0:?} is there twice; keep one")]
    Duplicate(String),
    #[error("{0:?} is both a folder and a file or link; rename one of them")]
    FileAndFolder(String),
    #[error("{0:?} is neither a file, a folder nor a link; leave it out")]
    Special(String),
    #[error("the name {0:?} is too long, or holds a control character; rename it")]
    Name(String),
    #[error("the zip unpacks to more than {0} bytes; leave out what is not needed")]
    TooLarge(u64),
    #[error("the zip has more than {0} entries; leave out what is not needed")]
    TooMany(usize),
    #[error("the zip's entries overlap, or are not the size that it says; make it again")]
    Bomb,
    #[error("cannot unpack {name:?} ({cause}); make the zip again, with no password")]
    Unreadable { name: String, cause: io::Error },
}
