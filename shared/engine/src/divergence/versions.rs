//! Which of the versions that hotdrop has published are in use, or have just served.

use hotdrop_cloud::functions::Routing;
use hotdrop_plan::VersionRef;
use hotdrop_store::{
    record::{ManagedVersion, Record},
    swap::SwapRun,
};

use crate::releases;

/// The ARNs of what the stack has, and of what serves in its place.
pub fn in_use(record: &Record) -> impl Iterator<Item = &str> {
    let physical_ids = record.stack.iter().flat_map(|stack| stack.physical_ids.values());
    let stand_ins = record.divergence.stand_ins().values();
    physical_ids.map(String::as_str).chain(stand_ins.map(|stand_in| stand_in.arn.as_str()))
}

/// Whether the version is newer than every version of its function that is in use. CloudFormation
/// would refuse to create an equal Version, so it would break a plain deploy of the template that
/// it came from.
pub fn is_ahead(record: &Record, version: &ManagedVersion) -> bool {
    let ManagedVersion::Function { name, version } = version else { return false };
    let of_function = in_use(record).filter(|arn| arn.contains(&format!(":{name}:")));
    let newest = of_function.filter_map(releases::version_number).max();
    newest.is_some() && version.parse().ok() > newest
}

pub fn versions_of(routing: &Routing) -> impl Iterator<Item = &String> {
    [&routing.version].into_iter().chain(routing.extra.as_ref().map(|(extra, _)| extra))
}

/// Takes each version that an alias of this run has pointed to off the retired list, so that its
/// wait before deletion starts again.
pub fn note_served(record: &mut Record, run: &SwapRun) {
    for step in &run.aliases {
        let published = run.functions.iter().find(|one| one.path == step.to.function);
        let to = match &step.to.to {
            VersionRef::Existing(version) => Some(version),
            _ => published.and_then(|one| Some(&one.version.as_ref()?.number)),
        };
        let earlier = published.and_then(|one| one.earlier.as_ref());
        for version in step.from.iter().flat_map(versions_of).chain(to).chain(earlier) {
            let (name, version) = (step.to.function_name.clone(), version.clone());
            let served = ManagedVersion::Function { name, version };
            record.retired.retain(|retired| retired.version != served);
        }
    }
}
