//! What a release changes, and whether it may be hotswapped.
//!
//! A release's *effective* templates are its templates with its pins written in. A [`Model`] holds
//! them evaluated, and both [`plan`] and [`render`] work from it. So a code drop is only a template
//! change, and a hotswap stands for exactly the change set that would otherwise be sent.
//!
//! Nothing here does I/O. The planner asks its caller for what it lacks: see [`Input`] and
//! [`Question`].

mod append;
mod compare;
mod constructs;
mod data;
mod describe;
mod digest;
mod error;
mod facts;
mod hold;
mod locations;
pub mod markdown;
pub mod masked;
mod model;
mod obstacles;
mod offline;
mod outputs;
mod path;
mod pins;
mod reason;
mod references;
mod render;
mod resolver;
mod resources;
mod rights;
mod seal;
mod settle;
mod swap;
pub mod text;

pub use append::{Appended, append_only};
pub use compare::{Plan, deferred_output, details_of, partial_swap, plan};
pub use data::holds_data;
pub use describe::{DesiredFunction, Touched, describe, describe_resources};
pub use error::PlanError;
pub use facts::{Environment, Facts, Input, Outcome, Question};
pub use hold::{hold_aliases, is_held};
pub use hotdrop_evaluate::SAM_HASH_LENGTH;
pub use locations::is_content_addressed;
pub use model::{CodeSlot, Model, ParameterDeclaration, declared_parameters};
pub use obstacles::canary_obstacles;
pub use offline::{Compared, diff, diff_files, releases_to_diff};
pub use outputs::{Secrecy, outputs_of_versions};
pub use pins::{Container, carry_pins, pin};
pub use reason::{Reason, WarningCode};
pub use render::{Folder, Rendered, render};
pub use resources::{
    BUCKET_DEPLOYMENT, GRAPHQL_SCHEMA, HTTP_API,
    api::{changed_api_setting, is_stage_swapped},
    in_place::{item_key, unusable_if_empty},
    is_made_anew, optional_types,
};
pub use rights::{is_about_rights, rights};
pub use seal::{Content, Place, Seal, Seals, Site, sites};
pub use settle::{Effect, Listed, Settle, effects};
pub use swap::{
    AliasMove, ApiDocument, ApiKind, AskFirst, Creation, FunctionChange, LayerPublish, LayerRef,
    Patch, ResourceUpdate, Swap, TextSource, Timing, Variable, VersionPublish, VersionRef, Wanted,
    is_same_definition,
};
