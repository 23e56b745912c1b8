//! A run of direct calls, as format 1 has it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    CodeHash, ResourcePath, Secret, SecretMap, VersionArn,
    canary::Reading,
    function::{Code, Layer, Setting},
    policy::Canary,
    provider::Properties,
    release::Artifact,
    report::Failure,
};
use jiff::Timestamp;

use super::convert::{Stored, is_default, stored};
use crate::swap;

stored! {
    struct SwapRun for swap::SwapRun {
        kind: Kind,
        stage: Stage,
        stage_since: Timestamp,
        #[serde(default, skip_serializing_if = "is_default")]
        begun: Option<Timestamp>,
        layers: Vec<LayerStep>,
        functions: Vec<FunctionStep>,
        #[serde(default)]
        resources: Vec<ResourceStep>,
        aliases: Vec<AliasStep>,
        canary: Option<Canary>,
        #[serde(default, skip_serializing_if = "is_default")]
        readings: Vec<Reading>,
        #[serde(default, skip_serializing_if = "is_default")]
        read_at: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "is_default")]
        proof_rounds: Option<u32>,
        failure: Option<Failure>,
        uncertain: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        failing_since: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "is_default")]
        holds_exposure: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        first_move: FirstMove,
    }
}

stored! {
    #[derive(Default, PartialEq)]
    enum FirstMove for swap::FirstMove {
        #[default]
        None,
        Due,
        Made,
    }
}

stored! {
    enum Kind for swap::SwapKind {
        Deploy,
        Repair,
        Decoy,
    }
}

stored! {
    enum Stage for swap::SwapStage {
        Layers,
        Functions,
        Resources,
        Probes,
        Shift(step: usize),
        Bake(step: usize),
        Aliases,
        Proof,
        HandOver,
        Provisioning,
        Done,
        UndoAliases,
        UndoResources,
        UndoFunctions,
        Undone,
    }
}

stored! {
    struct LayerStep for swap::LayerStep {
        publish: LayerPublish,
        arn: Option<VersionArn>,
    }
}

stored! {
    struct LayerPublish for hotdrop_plan::LayerPublish {
        path: ResourcePath,
        layer: Layer,
    }
}

stored! {
    enum LayerRef for hotdrop_plan::LayerRef {
        Arn(arn: String),
        Published(path: ResourcePath),
    }
}

stored! {
    struct Update for swap::Update {
        code: Option<Code>,
        settings: Vec<Setting>,
        set_tags: BTreeMap<String, String>,
        remove_tags: BTreeSet<String>,
    }
}

stored! {
    struct FunctionStep for swap::FunctionStep {
        path: ResourcePath,
        name: String,
        #[serde(default)]
        creates: bool,
        #[serde(default)]
        runtime: String,
        forward: Update,
        layers: Option<Vec<LayerRef>>,
        undo: Update,
        publish: Option<VersionPublish>,
        progress: Progress,
        sent: bool,
        code_sha256: Option<CodeHash>,
        version: Option<PublishedVersion>,
        #[serde(default, skip_serializing_if = "is_default")]
        earlier: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        publish_in_doubt: bool,
        failure: Option<Failure>,
    }
}

stored! {
    struct VersionPublish for hotdrop_plan::VersionPublish {
        path: ResourcePath,
        description: Option<String>,
        code_sha256: Option<CodeHash>,
    }
}

stored! {
    struct Progress for swap::Progress {
        parts_sent: usize,
        awaiting: bool,
        finished: bool,
    }
}

stored! {
    struct PublishedVersion for swap::PublishedVersion {
        number: String,
        arn: VersionArn,
        is_new: bool,
    }
}

stored! {
    struct AliasStep for swap::AliasStep {
        to: AliasMove,
        from: Option<Routing>,
        revision: String,
        at: Option<Routing>,
        sent: bool,
        failure: Option<Failure>,
    }
}

stored! {
    struct AliasMove for hotdrop_plan::AliasMove {
        path: ResourcePath,
        function: ResourcePath,
        function_name: String,
        name: String,
        to: VersionRef,
    }
}

stored! {
    enum VersionRef for hotdrop_plan::VersionRef {
        Existing(version: String),
        Published,
        Nothing,
    }
}

stored! {
    struct Routing for hotdrop_cloud::functions::Routing {
        version: String,
        extra: Option<(String, f64)>,
    }
}

stored! {
    struct ResourceStep for swap::ResourceStep {
        update: ResourceUpdate,
        #[serde(default, skip_serializing_if = "is_default")]
        wave: Wave,
        undo: Option<Wanted>,
        sent: bool,
        finished: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        progress: Option<serde_json::Value>,
        #[serde(default, skip_serializing_if = "is_default")]
        output: BTreeMap<String, String>,
        failure: Option<Failure>,
    }
}

stored! {
    #[derive(Default, PartialEq)]
    enum Wave for swap::Wave {
        #[default]
        Prepare,
        Expose,
    }
}

stored! {
    struct ResourceUpdate for hotdrop_plan::ResourceUpdate {
        path: ResourcePath,
        physical_id: String,
        wanted: Wanted,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        former: Option<Wanted>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ask_first: Option<AskFirst>,
        #[serde(default, skip_serializing_if = "is_default")]
        after: Vec<ResourcePath>,
    }
}

stored! {
    enum Wanted for hotdrop_plan::Wanted {
        StateMachineDefinition(definition: Secret),
        ProviderProperties(properties: Properties),
        // A state that has any of the rest is written as format 2.
        Patch(patch: Patch),
        Creation(creation: Creation),
        ApiDocument(document: ApiDocument),
        BucketDeployment(properties: Properties),
    }
}

stored! {
    struct Patch for hotdrop_plan::Patch {
        resource_type: String,
        changed: BTreeSet<String>,
        values: SecretMap,
        files: BTreeMap<String, Artifact>,
        links: BTreeMap<String, ResourcePath>,
        secrets: Vec<Secret>,
    }
}

stored! {
    struct Creation for hotdrop_plan::Creation {
        resource_type: String,
        values: SecretMap,
        secrets: Vec<Secret>,
    }
}

stored! {
    struct ApiDocument for hotdrop_plan::ApiDocument {
        kind: ApiKind,
        source: TextSource,
    }
}

stored! {
    enum ApiKind for hotdrop_plan::ApiKind {
        GraphQl,
        Http { fails_on_warnings: bool },
    }
}

stored! {
    enum TextSource for hotdrop_plan::TextSource {
        Inline(text: Secret),
        File(file: Artifact),
    }
}

stored! {
    struct AskFirst for hotdrop_plan::AskFirst {
        needs_stable: Vec<String>,
    }
}
