//! The record of a stack or function, as format 1 has it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    CodeHash, DeploymentId, ReleaseId, ResourcePath, VersionArn,
    release::{Artifact, ObjectRef},
    report::{Drifted, Failure},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::convert::{Stored, is_default, stored};
use crate::{
    divergence::{self, Divergence},
    record,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    stack: Option<StackRecord>,
    pub live: Option<ReleaseId>,
    replacing: bool,
    pins: Vec<ResourcePath>,
    kept: Vec<ReleaseId>,
    unsettled: Option<Unsettled>,
    settle_error: Option<Failure>,
    touched: BTreeMap<ResourcePath, BTreeSet<String>>,
    stand_ins: BTreeMap<ResourcePath, StandIn>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    misfrozen: BTreeSet<VersionArn>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unrepaired: BTreeSet<ResourcePath>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    lagging: BTreeMap<ResourcePath, Option<ResourcePath>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    served: BTreeMap<ResourcePath, Vec<Served>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    aliases: BTreeMap<ResourcePath, KnownAlias>,
    code_hashes: BTreeMap<ResourcePath, CodeHash>,
    saved_code: Vec<SavedCode>,
    own_versions: Vec<OwnVersion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    retired: Vec<Retired>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spacers: Vec<OwnVersion>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    spacers_due: BTreeSet<ResourcePath>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    version_code: BTreeMap<VersionArn, CodeHash>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    created: BTreeMap<ResourcePath, Created>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    discarded: Vec<Created>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    seen_images: BTreeMap<String, String>,
    drift: DriftRecord,
}

/// This format keeps `garbage` and `cleanup_due` beside the record.
impl Stored for (Record, Vec<OwnVersion>, bool) {
    type Working = record::Record;

    fn store(working: record::Record) -> Self {
        let record = Record {
            stack: Stored::store(working.stack),
            live: working.live,
            replacing: working.replacing,
            pins: working.pins,
            kept: working.kept,
            unsettled: Stored::store(working.unsettled),
            settle_error: working.settle_error,
            touched: working.divergence.touched,
            stand_ins: Stored::store(working.divergence.stand_ins),
            misfrozen: working.divergence.wrong_content,
            unrepaired: working.divergence.unrepaired,
            lagging: working.divergence.lagging,
            served: Stored::store(working.served),
            aliases: Stored::store(working.aliases),
            code_hashes: working.code_hashes,
            saved_code: Stored::store(working.saved_code),
            own_versions: Stored::store(working.managed_versions),
            retired: Stored::store(working.retired),
            spacers: Stored::store(working.spacers),
            spacers_due: working.spacers_due,
            version_code: working.version_code,
            created: Stored::store(working.divergence.created),
            discarded: Stored::store(working.discarded),
            seen_images: working.seen_images,
            drift: Stored::store(working.drift),
        };
        (record, Stored::store(working.garbage), working.cleanup_due)
    }

    fn open(self) -> record::Record {
        let (record, garbage, cleanup_due) = self;
        record::Record {
            stack: record.stack.open(),
            live: record.live,
            replacing: record.replacing,
            pins: record.pins,
            kept: record.kept,
            unsettled: record.unsettled.open(),
            settle_error: record.settle_error,
            divergence: Divergence {
                touched: record.touched,
                stand_ins: record.stand_ins.open(),
                wrong_content: record.misfrozen,
                unrepaired: record.unrepaired,
                lagging: record.lagging,
                created: record.created.open(),
            },
            served: record.served.open(),
            aliases: record.aliases.open(),
            code_hashes: record.code_hashes,
            saved_code: record.saved_code.open(),
            managed_versions: record.own_versions.open(),
            retired: record.retired.open(),
            spacers: record.spacers.open(),
            spacers_due: record.spacers_due,
            version_code: record.version_code,
            discarded: record.discarded.open(),
            seen_images: record.seen_images,
            drift: record.drift.open(),
            garbage: garbage.open(),
            cleanup_due,
        }
    }
}

stored! {
    #[derive(Default)]
    #[serde(default)]
    struct StackRecord for record::StackRecord {
        id: String,
        stamp: Option<String>,
        release: Option<ReleaseId>,
        template_hash: Option<String>,
        notification_arns: Vec<String>,
        physical_ids: BTreeMap<ResourcePath, String>,
        files: Vec<String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        seals: BTreeMap<String, Seal>,
        #[serde(default, skip_serializing_if = "is_default")]
        is_shared: bool,
    }
}

stored! {
    struct Seal for hotdrop_plan::Seal {
        named: String,
        content: String,
        place: Place,
    }
}

stored! {
    enum Place for hotdrop_plan::Place {
        Object(object: ObjectRef),
        Image(uri: String),
        CopyOfText,
    }
}

stored! {
    struct Unsettled for record::Unsettled {
        since: Timestamp,
        last_change: Timestamp,
        deployment: DeploymentId,
        attempts: u32,
        failures: u32,
        failed_at: Option<Timestamp>,
        requested: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        nested_unseen: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        past_their_version: BTreeSet<ResourcePath>,
        #[serde(default, skip_serializing_if = "is_default")]
        refusal: Option<Failure>,
    }
}

stored! {
    struct StandIn for divergence::StandIn {
        arn: VersionArn,
        function: Option<ResourcePath>,
        identity: String,
        instead_of: Option<VersionArn>,
    }
}

stored! {
    struct Created for divergence::Created {
        resource_type: String,
        identifier: String,
        id: String,
    }
}

stored! {
    struct KnownAlias for record::KnownAlias {
        version: String,
        revision: String,
    }
}

/// The identity and the version. They are stored without field names, since a large stack has many.
#[derive(Serialize, Deserialize)]
struct Served(String, String);

impl Stored for Served {
    type Working = record::Served;

    fn store(record::Served { identity, version }: record::Served) -> Self {
        Self(identity, version)
    }

    fn open(self) -> record::Served {
        record::Served { identity: self.0, version: self.1 }
    }
}

stored! {
    struct SavedCode for record::SavedCode {
        release: ReleaseId,
        path: ResourcePath,
        identity: String,
        artifact: Artifact,
    }
}

stored! {
    enum OwnVersion for record::ManagedVersion {
        Function { name: String, version: String },
        Layer { arn: VersionArn },
    }
}

stored! {
    struct Retired for record::Retired {
        version: OwnVersion,
        since: Option<Timestamp>,
    }
}

stored! {
    #[derive(Default)]
    #[serde(default)]
    struct DriftRecord for record::DriftRecord {
        functions: Vec<Drifted>,
        resources: Vec<Drifted>,
        incomplete: Option<String>,
        announced: Vec<Drifted>,
        detections: BTreeMap<ResourcePath, String>,
        detected_at: Option<Timestamp>,
        repairs: BTreeMap<ResourcePath, Vec<Timestamp>>,
    }
}
