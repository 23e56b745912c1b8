//! Packages whose content says how they behave.

use std::{fmt, io::Cursor};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The engine refuses a package that lacks the handler's file.
const FILE: &str = "index.py";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub number: u32,
    pub health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Healthy,
    Throws,
    WrongReply,
    /// Lambda accepts the update, and then fails it.
    Unloadable,
    /// It cannot be snapshotted or provisioned, and throws.
    FailsInit,
    /// It passes probes, and sets off the alarm when it gets traffic.
    Alarming,
}

impl Build {
    pub fn healthy(number: u32) -> Self {
        Self { number, health: Health::Healthy }
    }

    pub fn passes_probes(self) -> bool {
        matches!(self.health, Health::Healthy | Health::Alarming)
    }

    pub fn zip(self) -> Bytes {
        let text = serde_json::to_string(&self).unwrap();
        hotdrop_archive::zip_text(FILE, &text).unwrap().into()
    }

    pub fn unzip(zip: &[u8]) -> Option<Self> {
        let text = hotdrop_archive::read_entry(Cursor::new(zip), FILE, 1024).ok()?;
        serde_json::from_slice(&text).ok()
    }
}

impl fmt::Debug for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}-{}", self.health, self.number)
    }
}

#[derive(Clone, PartialEq)]
pub struct Package {
    pub build: Build,
    pub sha256: String,
    pub zip: Bytes,
}
