//! The CDK's `BucketDeployment`. Its own function is sent the update that CloudFormation would send.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Resource, Value};

use super::{FUNCTION, ResourceKind, in_place::values::both, provider::members};
use crate::{
    Reason, ResourceUpdate, Wanted,
    compare::{Draft, Modified},
    model::property,
    resolver::{Gap, Resolver},
};

/// The function also gives the keys back as an attribute of that name.
const KEYS: &str = "SourceObjectKeys";

/// The properties that are hotswapped. The destination is left out, because the function may empty
/// the old destination when it changes.
const SWAPPED: [&str; 7] = [
    KEYS,
    "DistributionPaths",
    "SourceBucketNames",
    "SourceMarkers",
    "SourceMarkersConfig",
    "SystemMetadata",
    "UserMetadata",
];

pub struct BucketDeployment;

impl ResourceKind for BucketDeployment {
    fn replaces(&self, _change: &Modified<'_>) -> bool {
        false
    }

    fn alters(&self, change: &Modified<'_>, attribute: &str) -> bool {
        !self.covers(change) || (attribute == KEYS && change.has(KEYS))
    }

    fn covers(&self, change: &Modified<'_>) -> bool {
        change.has_only(&SWAPPED)
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        draft.block_all_but(change, &SWAPPED);
        let update = update(change.path, change.old, change.new, &mut draft.resolver);
        draft.add_update(change, update);
    }

    fn describe(
        &self,
        path: &str,
        resource: &Resource,
        touched: Option<&BTreeSet<String>>,
        resolver: &mut Resolver<'_>,
    ) -> Option<ResourceUpdate> {
        touched.and_then(|_| update(path, resource, resource, resolver).ok())
    }
}

fn update(
    path: &str,
    old: &Resource,
    new: &Resource,
    resolver: &mut Resolver<'_>,
) -> Result<ResourceUpdate, Gap> {
    // The deployer makes this call with its own rights, so a template may name only its own function.
    let handler = property(new, "ServiceToken").as_reference();
    if handler.and_then(|to| resolver.model.effective.get(&to.path, FUNCTION)).is_none() {
        let predicate = "needs a `ServiceToken` that is a function of this stack";
        return Err(Gap::blocked(Reason::FunctionNotInTemplate, predicate));
    }
    let physical_id = resolver.physical_id(path);
    let [former, wanted] = both([old, new].map(|resource| {
        let known = resolver.known(&Value::Map(resource.properties.clone()))?;
        Ok(Wanted::BucketDeployment(known.as_map().map(members).unwrap_or_default().into()))
    }))?;
    Ok(ResourceUpdate { former: Some(former), ..ResourceUpdate::new(path, physical_id?, wanted) })
}
