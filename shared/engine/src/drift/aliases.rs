//! Compares what an alias serves with what it should, by content and not by number.

use hotdrop_cloud::functions::{Function, LATEST};
use hotdrop_plan::{AliasMove, VersionRef};
use hotdrop_protocol::{ResourcePath, function::Setting};
use hotdrop_store::state::OwnVersion;

use super::{
    DELETED,
    finding::{Finding, Fix},
};
use crate::{
    Result, facts::PhysicalIds, pass::Pass, releases::Loaded, repair::ALIAS_TARGET,
    standalone::is_code_only, swap::update::same_content,
};

/// What an alias serves, and the version that the release has for it.
struct Sighting {
    served: Option<Function>,
    wanted: Option<Function>,
}

impl Sighting {
    /// `$LATEST` equals no version, since its content can change at any moment.
    fn agrees(&self) -> bool {
        self.served.as_ref().zip(self.wanted.as_ref()).is_some_and(|(served, wanted)| {
            (served.version == LATEST) == (wanted.version == LATEST) && same_content(served, wanted)
        })
    }
}

impl Pass<'_> {
    /// The Version resource that an alias points to, and the ARN that it has now.
    pub fn version_behind<'l>(
        &self,
        alias: &AliasMove,
        release: &'l Loaded,
    ) -> Option<(&'l ResourcePath, String)> {
        let VersionRef::Existing(number) = &alias.to else { return None };
        let ids = PhysicalIds::new(&self.state.record, release);
        release.slots.get(&alias.function)?.versions.keys().find_map(|path| {
            let arn = ids.live(path).filter(|arn| arn.rsplit(':').next() == Some(number))?;
            Some((path, arn.to_owned()))
        })
    }

    pub async fn serves_other_content(&self, alias: &AliasMove) -> Result<bool> {
        let sighting = self.look_behind(alias).await?;
        Ok(sighting.served.is_some() && !sighting.agrees())
    }

    async fn look_behind(&self, alias: &AliasMove) -> Result<Sighting> {
        let lambda = &self.cx.cloud.functions;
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
        Ok(Sighting { served, wanted })
    }

    /// `code` is the hash of the function's code in the release. `edits` are the settings in which
    /// `$LATEST` differs from that, and which a version may have frozen.
    pub(super) async fn compare_alias(
        &self,
        alias: AliasMove,
        code: Option<&String>,
        edits: &[&Setting],
        release: &Loaded,
    ) -> Result<Option<Finding>> {
        let sighting = self.look_behind(&alias).await?;
        let version = self.version_behind(&alias, release);
        let meant = version.as_ref().and_then(|(_, arn)| self.code_meant_for(arn, &alias, code));
        let has_frozen_edit = version.is_some()
            && sighting.wanted.as_ref().is_some_and(|wanted| {
                Some(&wanted.code_sha256) == code
                    && edits.iter().any(|edit| wanted.settings.contains(edit))
            });
        let is_sound = |version: &Function| {
            !has_frozen_edit && meant.is_none_or(|hash| *hash == version.code_sha256)
        };
        let sound = sighting.wanted.as_ref().filter(|wanted| is_sound(wanted));
        let code_only = is_code_only(release);
        let property = match &sighting.served {
            None if code_only => return Ok(None),
            None if !self.cx.target.is_function() => {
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
            Some(_) if sound.is_some() && sighting.agrees() => return Ok(None),
            Some(_) => ALIAS_TARGET,
        };
        let path = alias.path.clone();
        // A stack's Version may be meant to hold older code than its function has.
        let can_publish =
            self.cx.target.is_function() || has_frozen_edit || (meant.is_some() && meant == code);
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

    /// `None` for a version that another tool has made.
    fn code_meant_for<'h>(
        &'h self,
        arn: &str,
        alias: &AliasMove,
        code: Option<&'h String>,
    ) -> Option<&'h String> {
        let record = &self.state.record;
        let (name, version) = (alias.function_name.clone(), arn.rsplit(':').next()?.to_owned());
        // A standalone function gets a version with each change of its code.
        let has_release_code = self.cx.target.is_function()
            && record.own_versions.contains(&OwnVersion::Function { name, version });
        record.version_code.get(arn).or(code.filter(|_| has_release_code))
    }
}
