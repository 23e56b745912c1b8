//! How a stored type and its working twin become each other.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    CodeHash, DeploymentId, ReleaseId, ResourcePath, Secret, SecretMap, Target, VersionArn,
    canary::Reading,
    function::{Code, Layer, Setting},
    meta::Meta,
    policy::Canary,
    provider::Properties,
    release::{Artifact, ObjectRef},
    report::{Caller, DeploymentReport, Drifted, DropRef, Failure, Origin, State},
};
use jiff::Timestamp;

pub(crate) trait Stored {
    type Working;

    fn store(working: Self::Working) -> Self;

    fn open(self) -> Self::Working;
}

/// Declares a stored type with the same parts as its working twin. Both conversions name every
/// part, so a change to the working type does not compile until someone has decided how it is stored.
macro_rules! stored {
    ($(#[$attribute:meta])* struct $name:ident for $working:path {
        $($(#[$field_attribute:meta])* $field:ident: $type:ty,)*
    }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub(crate) struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl Stored for $name {
            type Working = $working;

            fn store(working: $working) -> Self {
                Self { $($field: Stored::store(working.$field),)* }
            }

            fn open(self) -> $working {
                Self::Working { $($field: self.$field.open(),)* }
            }
        }
    };
    ($(#[$attribute:meta])* enum $name:ident for $working:path {
        $($(#[$variant_attribute:meta])* $variant:ident $(($value:ident: $value_type:ty))? $({ $($field:ident: $type:ty),* })?,)*
    }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        pub(crate) enum $name {
            $($(#[$variant_attribute])* $variant $(($value_type))? $({ $($field: $type),* })?,)*
        }

        impl Stored for $name {
            type Working = $working;

            fn store(working: $working) -> Self {
                use $working as Working;
                match working {
                    $(Working::$variant $(($value))? $({ $($field),* })? =>
                        Self::$variant $((Stored::store($value)))? $({ $($field: Stored::store($field)),* })?,)*
                }
            }

            fn open(self) -> $working {
                use $working as Working;
                match self {
                    $(Self::$variant $(($value))? $({ $($field),* })? =>
                        Working::$variant $(($value.open()))? $({ $($field: $field.open()),* })?,)*
                }
            }
        }
    };
}
pub(crate) use stored;

/// The protocol's types are promises already, so they are stored as they are.
macro_rules! stored_unchanged {
    ($($type:ty),* $(,)?) => {$(
        impl Stored for $type {
            type Working = Self;

            fn store(working: Self) -> Self {
                working
            }

            fn open(self) -> Self {
                self
            }
        }
    )*};
}

stored_unchanged! {
    bool, u32, usize, String, (String, f64), Timestamp, serde_json::Value,
    BTreeSet<String>, BTreeSet<ResourcePath>,
    Artifact, Canary, Code, CodeHash, DeploymentId, Drifted, DropRef, Failure, Layer, ObjectRef,
    Origin, Meta, Caller, DeploymentReport, Target, Properties, Reading, ReleaseId, ResourcePath, Secret, SecretMap, Setting, State, VersionArn,
}

impl<T: Stored> Stored for Option<T> {
    type Working = Option<T::Working>;

    fn store(working: Self::Working) -> Self {
        working.map(T::store)
    }

    fn open(self) -> Self::Working {
        self.map(T::open)
    }
}

impl<T: Stored> Stored for Box<T> {
    type Working = Box<T::Working>;

    fn store(working: Self::Working) -> Self {
        Box::new(T::store(*working))
    }

    fn open(self) -> Self::Working {
        Box::new(T::open(*self))
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Working = Vec<T::Working>;

    fn store(working: Self::Working) -> Self {
        working.into_iter().map(T::store).collect()
    }

    fn open(self) -> Self::Working {
        self.into_iter().map(T::open).collect()
    }
}

impl<K: Ord, T: Stored> Stored for BTreeMap<K, T> {
    type Working = BTreeMap<K, T::Working>;

    fn store(working: Self::Working) -> Self {
        working.into_iter().map(|(key, value)| (key, T::store(value))).collect()
    }

    fn open(self) -> Self::Working {
        self.into_iter().map(|(key, value)| (key, value.open())).collect()
    }
}

/// For leaving out a field that the first release of this format did not have.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
