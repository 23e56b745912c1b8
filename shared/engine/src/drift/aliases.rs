//! Compares what an alias serves with what it should, by content and not by number.

use hotdrop_cloud::functions::{Function, LATEST, Routing};
use hotdrop_plan::{AliasMove, VersionRef};
use hotdrop_protocol::{CodeHash, ResourcePath, function::Setting};
use hotdrop_store::record::{ManagedVersion, Record};

use super::finding::{Finding, Fix};
use crate::{
    Result,
    context::Reader,
    hotswap::{self, ALIAS_TARGET, DELETED},
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// What an alias serves, and the version that the release has for it.
struct Comparison {
    served: Option<Function>,
    wanted: Option<Function>,
}

impl Comparison {
    /// `$LATEST` equals no version, since its content can change at any moment.
    fn agrees(&self) -> bool {
        self.served.as_ref().zip(self.wanted.as_ref()).is_some_and(|(served, wanted)| {
            (served.version == LATEST) == (wanted.version == LATEST)
                && hotswap::same_content(served, wanted)
        })
    }
}

/// The Version resource that an alias points to, and the ARN that it has now.
pub fn version_behind<'l>(
    record: &Record,
    alias: &AliasMove,
    release: &'l Loaded,
) -> Option<(&'l ResourcePath, String)> {
    let VersionRef::Existing(number) = &alias.to else { return None };
    let ids = PhysicalIds::new(record, release);
    release.slots.get(&alias.function)?.versions.keys().find_map(|path| {
        let arn = ids.live(path).filter(|arn| arn.rsplit(':').next() == Some(number))?;
        Some((path, arn.to_owned()))
    })
}

pub async fn serves_other_content(cx: &Reader<'_>, alias: &AliasMove) -> Result<bool> {
    let comparison = look_behind(cx, alias).await?;
    Ok(comparison.served.is_some() && !comparison.agrees())
}

async fn look_behind(cx: &Reader<'_>, alias: &AliasMove) -> Result<Comparison> {
    let lambda = &cx.functions;
    let served = lambda.get(&alias.function_name, Some(&alias.name)).await?;
    let wanted = match &alias.to {
        VersionRef::Existing(number)
            if served.as_ref().is_some_and(|one| one.version == *number) =>
        {
            served.clone()
        }
        VersionRef::Existing(number) => lambda.get(&alias.function_name, Some(number)).await?,
        _ => None,
    };
    Ok(Comparison { served, wanted })
}

/// `code` is the hash of the function's code in the release. `edits` are the settings in which
/// `$LATEST` differs from that, and which a version may have frozen.
pub async fn compare_alias(
    cx: &Reader<'_>,
    record: &Record,
    alias: AliasMove,
    code: Option<&CodeHash>,
    edits: &[&Setting],
    release: &Loaded,
) -> Result<Option<Finding>> {
    let comparison = look_behind(cx, &alias).await?;
    let version = version_behind(record, &alias, release);
    let meant = version.as_ref().and_then(|(_, arn)| code_meant_for(cx, record, arn, &alias, code));
    let has_frozen_edit = version.is_some()
        && comparison.wanted.as_ref().is_some_and(|wanted| {
            Some(&wanted.code_sha256) == code
                && edits.iter().any(|edit| wanted.settings.contains(edit))
        });
    let is_sound = |version: &Function| {
        !has_frozen_edit && meant.is_none_or(|hash| *hash == version.code_sha256)
    };
    let sound = comparison.wanted.as_ref().filter(|wanted| is_sound(wanted));
    let code_only = releases::is_code_only(release);
    // Equal content does not end a move that has failed, and `GetFunction` hides a canary's weights.
    let is_left_behind = record.divergence.unrepaired().contains(&alias.function) && {
        let found = cx.functions.get_alias(&alias.function_name, &alias.name).await?;
        found.map(|found| found.routing) != sound.map(|wanted| Routing::all_to(&wanted.version))
    };
    let property = match &comparison.served {
        None if code_only => return Ok(None),
        None if cx.rules.has_stack => {
            return Ok(Some(Finding::deleted(&alias.path)));
        }
        None => DELETED,
        Some(served) if code_only => {
            let mut right = code.into_iter().chain(sound.map(|wanted| &wanted.code_sha256));
            if right.any(|hash| *hash == served.code_sha256) {
                return Ok(None);
            }
            ALIAS_TARGET
        }
        Some(_) if sound.is_some() && comparison.agrees() && !is_left_behind => return Ok(None),
        Some(_) => ALIAS_TARGET,
    };
    let path = alias.path.clone();
    // A stack's Version may be meant to hold older code than its function has.
    let can_publish = !cx.rules.has_stack || has_frozen_edit || (meant.is_some() && meant == code);
    let fix = match version {
        // With `--code-only`, our version may have settings that their owner has changed since.
        _ if sound.is_some() && !code_only => Fix::Alias(alias),
        Some((version, _)) if can_publish => Fix::NewVersion(alias, version.clone()),
        _ => {
            let note =
                "its version is gone or holds other code; deploy a release with a new Version";
            return Ok(Some(Finding::new(&path, [property], None).with_note(note)));
        }
    };
    Ok(Some(Finding::new(&path, [property], Some(fix))))
}

/// Returns the hash of the code that a version was meant to hold, or `None` if another tool has
/// made the version.
fn code_meant_for<'h>(
    cx: &Reader<'_>,
    record: &'h Record,
    arn: &str,
    alias: &AliasMove,
    code: Option<&'h CodeHash>,
) -> Option<&'h CodeHash> {
    let (name, version) = (alias.function_name.clone(), arn.rsplit(':').next()?.to_owned());
    // A standalone function gets a version with each change of its code.
    let has_release_code = !cx.rules.has_stack
        && record.managed_versions.contains(&ManagedVersion::Function { name, version });
    record.version_code.get(arn).or(if has_release_code { code } else { None })
}
