//! Finds the versions that an earlier release has run, so that a rollback need not wait for new ones.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::functions::Function;
use hotdrop_plan::{FunctionChange, LayerRef, Swap};
use hotdrop_protocol::{ResourcePath, function::Setting};
use hotdrop_store::{
    record::{ManagedVersion, Record, Served},
    swap::FunctionStep,
};

use crate::{
    Result,
    context::Reader,
    deployer::PARALLEL,
    error::ok_unless_retryable,
    hotswap::{
        LAYERS, TAGS,
        update::{self, layers_in},
    },
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// How many versions are remembered for each function or layer. A release has up to two: the one
/// that a hotswap published, and the stack's own.
const VERSIONS_REMEMBERED: usize = 20;

/// Enough to tell one function's Versions apart. What a version holds is checked anyway.
const IDENTITY_LENGTH: usize = 12;

fn shortened(identity: &str) -> &str {
    identity.get(..IDENTITY_LENGTH).unwrap_or(identity)
}

/// Remembers the versions and layers with which the live release serves.
pub fn note_serving(record: &mut Record, live: &Loaded) {
    let ids = PhysicalIds::new(record, live);
    let mut serving = Vec::new();
    for (path, slot) in &live.slots {
        if slot.is_layer {
            serving.extend(ids.live(path).map(|arn| (path, &slot.identity, arn.to_owned())));
            continue;
        }
        for (version, identity) in &slot.versions {
            let number = ids.live(version).and_then(releases::version_number);
            serving.extend(number.map(|number| (path, identity, number.to_string())));
        }
    }
    for (path, identity, version) in serving {
        let served = Served { identity: shortened(identity).to_owned(), version };
        let known = record.served.entry(path.clone()).or_default();
        known.retain(|one| *one != served);
        known.push(served);
        known.drain(..known.len().saturating_sub(VERSIONS_REMEMBERED));
    }
    record.served.retain(|path, _| live.slots.contains_key(path));
}

/// Returns the versions that have served for this identity, newest first.
fn served_as<'r>(record: &'r Record, path: &str, identity: &'r str) -> Vec<&'r str> {
    let known = record.served.get(path).into_iter().flatten().rev();
    known.filter(|one| one.identity == shortened(identity)).map(|one| &*one.version).collect()
}

/// For each function that `swap` publishes, a version that has served for the same Version and is still there.
pub async fn read_earlier_versions(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    swap: &Swap,
) -> Result<BTreeMap<ResourcePath, Function>> {
    let reads: Vec<_> =
        swap.functions.iter().map(|change| read_earlier(cx, record, release, change)).collect();
    let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn read_earlier(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    FunctionChange { path, name, publish, .. }: &FunctionChange,
) -> Result<Option<(ResourcePath, Function)>> {
    let identity = publish.as_ref().and_then(|one| release.identity_of(&one.path, Some(path)));
    let mut numbers = identity.map(|one| served_as(record, path, one)).unwrap_or_default();
    // Those that hotdrop has published go first, since CloudFormation deletes none of them.
    numbers.sort_by_key(|number| {
        let (name, version) = (name.clone(), (*number).to_owned());
        !record.managed_versions.contains(&ManagedVersion::Function { name, version })
    });
    for number in numbers {
        let found = ok_unless_retryable(cx.functions.get(name, Some(number)).await)?.flatten();
        // Lambda lets a version that has long been idle go inactive, and would fail its first callers.
        if let Some(version) = found.filter(|version| version.state == "Active")
            && !record.divergence.has_wrong_content(&version.arn)
        {
            return Ok(Some((path.clone(), version)));
        }
    }
    Ok(None)
}

/// How a version compares with the one that a step would publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Other,
    /// It holds the same code in another zip, or the same layer under another ARN.
    Equivalent,
    Equal,
}

/// What a rollback makes of one function.
pub struct Wanted<'a> {
    pub release: &'a Loaded,
    /// All that the release says of the function.
    pub described: &'a FunctionChange,
    pub step: &'a FunctionStep,
    /// Gives what the release does not say, such as a secret's present value.
    pub latest: &'a Function,
}

impl Wanted<'_> {
    pub fn likeness(&self, record: &Record, version: &Function) -> Likeness {
        let has_settings = version.role == self.latest.role && self.has_settings(version);
        let settings = if has_settings { Likeness::Equal } else { Likeness::Other };
        settings.min(self.code(record, version)).min(self.layers(record, version))
    }

    fn has_settings(&self, version: &Function) -> bool {
        let lacking = update::difference(self.described, self.latest);
        let by_property = |settings: &mut dyn Iterator<Item = &Setting>| {
            let named = settings.map(|setting| (setting.property(), setting.clone()));
            named.filter(|(property, _)| *property != LAYERS).collect::<BTreeMap<_, _>>()
        };
        let sources =
            [&self.latest.settings, &lacking.update.settings, &self.step.forward.settings];
        let wanted = by_property(&mut sources.into_iter().flat_map(|one| update::frozen(one)));
        lacking.unknown.iter().all(|property| *property == TAGS)
            && wanted == by_property(&mut update::frozen(&version.settings))
    }

    fn code(&self, record: &Record, version: &Function) -> Likeness {
        let path = &self.step.path;
        let Some(code) = &self.step.forward.code else {
            let held = |one: &Function| (one.code_sha256.clone(), one.architecture.clone());
            return if held(version) == held(self.latest) {
                Likeness::Equal
            } else {
                Likeness::Other
            };
        };
        // A copy of what ran for this release tells the hash of a zip that CloudFormation has made.
        let identity = self.release.identity_of(path, None);
        let is_saved = record.saved_code.iter().any(|saved| {
            (&saved.path, Some(&saved.identity)) == (path, identity)
                && saved.artifact.sha256 == version.code_sha256
        });
        match update::runs(code, version) {
            true => Likeness::Equal,
            false
                if is_saved
                    && code.sha256.is_none()
                    && code.architecture == version.architecture =>
            {
                Likeness::Equivalent
            }
            false => Likeness::Other,
        }
    }

    fn layers(&self, record: &Record, version: &Function) -> Likeness {
        let held = layers_in(&version.settings).unwrap_or_default();
        let arns = |arns: &[String]| arns.iter().cloned().map(LayerRef::Arn).collect::<Vec<_>>();
        let wanted = (self.step.layers.clone())
            .or_else(|| layers_in(&self.step.forward.settings).map(arns))
            .or_else(|| self.described.layers.clone())
            .unwrap_or_else(|| arns(layers_in(&self.latest.settings).unwrap_or_default()));
        let ids = PhysicalIds::new(record, self.release);
        let compare = |(wanted, held): (&LayerRef, &String)| {
            let path = match wanted {
                LayerRef::Arn(arn) if arn == held => return Likeness::Equal,
                LayerRef::Arn(arn) => {
                    self.release.slots.keys().find(|path| ids.live(path) == Some(arn))
                }
                LayerRef::Published(path) => Some(path),
            };
            let served = path.and_then(|path| {
                Some(served_as(record, path, self.release.identity_of(path, None)?))
            });
            match served.is_some_and(|arns| arns.contains(&held.as_str())) {
                true => Likeness::Equivalent,
                false => Likeness::Other,
            }
        };
        match wanted.len() == held.len() {
            true => wanted.iter().zip(held).map(compare).min().unwrap_or(Likeness::Equal),
            false => Likeness::Other,
        }
    }
}
