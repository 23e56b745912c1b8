//! The ways in which what runs differs from CloudFormation's record of the stack.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{ResourcePath, VersionArn};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Divergence {
    pub(crate) touched: BTreeMap<ResourcePath, BTreeSet<String>>,
    pub(crate) stand_ins: BTreeMap<ResourcePath, StandIn>,
    pub(crate) wrong_content: BTreeSet<VersionArn>,
    pub(crate) unrepaired: BTreeSet<ResourcePath>,
    pub(crate) lagging: BTreeMap<ResourcePath, Option<ResourcePath>>,
    pub(crate) created: BTreeMap<ResourcePath, Created>,
}

/// A task definition's revision or a REST API's Deployment that a hotswap has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Created {
    pub resource_type: String,
    /// Cloud Control's name for it.
    pub identifier: String,
    /// What other resources name it by.
    pub id: String,
}

/// A version of a function or layer that serves in place of the stack's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StandIn {
    pub arn: VersionArn,
    /// The function, for one of its versions.
    pub function: Option<ResourcePath>,
    /// The identity of the resource that it stands in for. Once that identity changes, the stand-in
    /// is void.
    pub identity: String,
    /// The stack's own version when the stand-in was made. Once CloudFormation replaces that
    /// version, the stand-in is no longer needed.
    pub instead_of: Option<VersionArn>,
}

impl Divergence {
    /// The properties that direct calls have written since the stack was last updated.
    pub fn touched(&self) -> &BTreeMap<ResourcePath, BTreeSet<String>> {
        &self.touched
    }

    /// With no properties, it notes the resource as a whole.
    pub fn touch(&mut self, path: &ResourcePath, properties: impl IntoIterator<Item = String>) {
        self.touched.entry(path.clone()).or_default().extend(properties);
    }

    /// Forgets properties that have been given the stack's values again.
    pub fn untouch(&mut self, path: &str, properties: &[&str]) {
        let Some(touched) = self.touched.get_mut(path) else { return };
        touched.retain(|name| !properties.contains(&name.as_str()));
        if touched.is_empty() {
            self.touched.remove(path);
        }
    }

    /// Forgets all direct writes except those to the `spared` resources, since CloudFormation's
    /// record describes what runs again.
    pub fn untouch_all_but(&mut self, spared: &BTreeSet<ResourcePath>) {
        self.touched.retain(|path, _| spared.contains(path));
    }

    pub fn stand_ins(&self) -> &BTreeMap<ResourcePath, StandIn> {
        &self.stand_ins
    }

    /// Returns the version of this function that serves in place of one of the stack's, if there is
    /// one.
    pub fn stand_in_of(&self, function: &str) -> Option<&StandIn> {
        self.stand_ins.values().find(|stand_in| stand_in.function.as_deref() == Some(function))
    }

    pub fn set_stand_ins(&mut self, stand_ins: impl IntoIterator<Item = (ResourcePath, StandIn)>) {
        self.stand_ins = stand_ins.into_iter().collect();
    }

    /// The resources that hotswaps have created in place of the stack's own, by the paths of the
    /// steps that made them.
    pub fn created(&self) -> &BTreeMap<ResourcePath, Created> {
        &self.created
    }

    /// Whether this Version of the stack's froze something that no release has, and must not serve.
    pub fn has_wrong_content(&self, arn: &str) -> bool {
        self.wrong_content.contains(arn)
    }

    pub fn note_wrong_content(&mut self, arn: VersionArn) {
        self.wrong_content.insert(arn);
    }

    /// Forgets the Versions with wrong content that the stack no longer has.
    pub fn retain_wrong_content(&mut self, is_in_stack: impl Fn(&VersionArn) -> bool) {
        self.wrong_content.retain(is_in_stack);
    }

    /// The functions and other resources that a failed repair or undo has left unlike the live release.
    pub fn unrepaired(&self) -> &BTreeSet<ResourcePath> {
        &self.unrepaired
    }

    pub fn note_unrepaired(&mut self, path: &ResourcePath) {
        self.unrepaired.insert(path.clone());
    }

    pub fn retain_unrepaired(&mut self, is_still: impl Fn(&ResourcePath) -> bool) {
        self.unrepaired.retain(is_still);
    }

    /// The functions whose `$LATEST` has yet to follow a rollback, because other work was writing
    /// them. Each comes with the path of its Version resource, if an earlier version stands in for
    /// that until then.
    pub fn lagging(&self) -> &BTreeMap<ResourcePath, Option<ResourcePath>> {
        &self.lagging
    }

    pub fn note_lagging(&mut self, function: &ResourcePath, version: Option<ResourcePath>) {
        let known = self.lagging.entry(function.clone()).or_default();
        *known = version.or(known.take());
    }

    /// Removes and returns the lagging functions that are due, which the caller must then repair.
    /// `is_due` is also told whether the function has a Version.
    pub fn take_lagging(
        &mut self,
        is_due: impl Fn(&ResourcePath, bool) -> bool,
    ) -> BTreeMap<ResourcePath, Option<ResourcePath>> {
        self.lagging
            .extract_if(.., |function, version| is_due(function, version.is_some()))
            .collect()
    }
}
