//! Every type that is never hotswapped.

use hotdrop_evaluate::Resource;

use super::ResourceKind;
use crate::{
    Reason,
    compare::{Draft, Modified},
};

pub struct Other;

pub fn is_custom(resource: &Resource) -> bool {
    resource.resource_type.starts_with("Custom::")
        || resource.resource_type == "AWS::CloudFormation::CustomResource"
}

impl ResourceKind for Other {
    /// Only a new name is recognised as a replacement. These types take a change set either way.
    fn replaces(&self, change: &Modified<'_>) -> bool {
        let noun = change.new.resource_type.rsplit("::").next().unwrap_or_default();
        !is_custom(change.new) && change.has(&format!("{noun}Name"))
    }

    fn alters(&self, change: &Modified<'_>, _attribute: &str) -> bool {
        is_custom(change.new) && !change.properties.is_empty()
    }

    fn covers(&self, _change: &Modified<'_>) -> bool {
        false
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        for property in &change.properties {
            let current = draft.resolver.check_current(change.after(property));
            draft.accept(property, current);
        }
        let first = change.first_property();
        let message = format!("{} is not hotswapped", change.new.resource_type);
        draft.block(Reason::UnsupportedType, first, message);
    }
}
