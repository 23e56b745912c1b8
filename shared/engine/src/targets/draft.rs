//! A drop, and the release that is being made of drops.

use hotdrop_definition::Definition;
use hotdrop_protocol::{drop_key::DropKind, release::ObjectRef, report::DropRef};

use crate::{loaded::Loaded, releases::BuildOrder};

#[derive(Clone, Debug)]
pub struct PendingDrop {
    pub reference: DropRef,
    pub kind: DropKind,
    pub modified: jiff::Timestamp,
}

impl PendingDrop {
    pub fn object(&self, bucket: &str) -> ObjectRef {
        let DropRef { key, version_id } = self.reference.clone();
        ObjectRef { bucket: bucket.to_owned(), key, version: Some(version_id) }
    }
}

/// A release in the making.
pub struct Draft {
    pub release: Loaded,
    /// What `append-only` left out.
    pub left: Vec<String>,
}

pub enum Applied {
    Draft(Box<Draft>),
    AwaitsBuild(Box<BuildOrder>),
    AwaitsCode(Box<Definition>),
    AwaitsDefinition,
}

impl From<Draft> for Applied {
    fn from(draft: Draft) -> Self {
        Self::Draft(Box::new(draft))
    }
}

/// What a drop is applied over.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// What the earlier drops of the batch have made of the live release.
    pub base: Option<&'a Loaded>,
    /// What `append-only` has left out of them.
    pub left: &'a [String],
    /// A definition from earlier in the batch, which is judged with the code that follows it.
    pub definition: Option<&'a Definition>,
    pub code_follows: bool,
}
