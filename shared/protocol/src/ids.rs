//! Names and hashes, each with a type of its own so that one cannot be passed for another.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    ops::Deref,
};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// Declares a type that is stored, hashed, ordered and printed exactly as its text is.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        // A derived schema would put the type's comment into the published schemas.
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                String::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }

        compares_with!($name: str, &str, String);
    };
}

macro_rules! compares_with {
    ($name:ident: $($text:ty),*) => {$(
        impl PartialEq<$text> for $name {
            fn eq(&self, text: &$text) -> bool {
                self.0 == *text
            }
        }

        impl PartialEq<$name> for $text {
            fn eq(&self, id: &$name) -> bool {
                *self == id.0
            }
        }
    )*};
}

text_type! {
    /// A logical id, behind those of the nested stacks that hold it: `Api` or `Child/Api`.
    ResourcePath
}

text_type! {
    /// Names one release of a target.
    ReleaseId
}

text_type! {
    /// Names one deployment of a target.
    DeploymentId
}

text_type! {
    /// What Lambda's `CodeSha256` holds: a SHA-256 in base64 for a zip, and in hex for an image.
    CodeHash
}

text_type! {
    /// The ARN of a version of a function or of a layer.
    VersionArn
}

impl VersionArn {
    /// The unqualified ARN, and the qualifier that follows the last colon.
    pub fn split(&self) -> (&str, &str) {
        self.0.rsplit_once(':').unwrap_or((&self.0, ""))
    }

    /// The version's number, which `$LATEST` does not have.
    pub fn number(&self) -> Option<u64> {
        self.split().1.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use schemars::schema_for;

    use super::*;

    #[test]
    fn an_id_is_stored_and_printed_as_its_text() {
        let json = r#"{"Child/Api":"a+b="}"#;
        let hashes: BTreeMap<ResourcePath, CodeHash> = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&hashes).unwrap(), json);
        let hash = &hashes["Child/Api"];
        assert_eq!(format!("{hash:5}|{hash:?}"), r#"a+b= |"a+b=""#);
        assert_eq!(schema_for!(BTreeMap<ResourcePath, u8>), schema_for!(BTreeMap<String, u8>));
    }

    #[test]
    fn a_version_arn_ends_in_its_qualifier() {
        let function = "arn:aws:lambda:eu-west-1:111122223333:function:api";
        for (qualifier, number) in [("7", Some(7)), ("$LATEST", None)] {
            let arn = VersionArn::from(format!("{function}:{qualifier}"));
            assert_eq!((arn.split(), arn.number()), ((function, qualifier), number));
        }
    }
}
