use std::{io, path::PathBuf};

use crate::NotAZip;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} links to a folder that holds it; remove the link", .0.display())]
    LinkLoop(PathBuf),
    #[error("{} is neither a file nor a folder; move it out of the code", .0.display())]
    SpecialFile(PathBuf),
    #[error("the name of {} is not UTF-8; rename it", .0.display())]
    Name(PathBuf),
    #[error("{} holds no files; build the code first", .0.display())]
    Empty(PathBuf),
    #[error("cannot write the zip: {0}")]
    Write(io::Error),
    #[error(transparent)]
    NotAZip(#[from] NotAZip),
    #[error("the zip holds no {0:?}")]
    MissingEntry(String),
    #[error("{name:?} in the zip is larger than {max_bytes} bytes")]
    EntryTooLarge { name: String, max_bytes: u64 },
    #[error("cannot unpack {name:?} from the zip: {cause}")]
    BrokenEntry { name: String, cause: io::Error },
}
