//! Points out where a template or a policy does not have the effect that its author may expect.

use hotdrop_protocol::{plan::Warning, release::PinOrigin};

use crate::{context::Reader, loaded::Loaded};

fn warning(code: &str, message: String) -> Warning {
    Warning { code: code.to_owned(), message }
}

pub fn unknown_probes(cx: &Reader<'_>, new: &Loaded) -> Vec<Warning> {
    let unknown = cx.policy.probes.keys().filter(|name| !new.slots.contains_key(new.path_of(name)));
    let message = |name| {
        format!("the policy has a probe for {name:?}, which is not a function of this stack")
    };
    unknown.map(|name| warning("unknown_probe", message(name))).collect()
}

/// The code drops that still serve in place of the code that a dropped template names.
pub fn lasting_pins(cx: &Reader<'_>, new: &Loaded) -> Vec<Warning> {
    let dropped = new.release.pins.iter().filter(|(_, pin)| pin.origin == PinOrigin::Drop);
    let message = |path| {
        format!(
            "{path} keeps running the code of a code drop, and not the template's; to go back to \
             the template's, run `hotdrop unpin {} {path}`",
            cx.target
        )
    };
    dropped.map(|(path, _)| warning("still_pinned", message(path))).collect()
}

/// The code drops whose place the template's code takes, so that a hotfix is not lost unnoticed.
pub fn ended_pins(old: &Loaded, new: &Loaded) -> Vec<Warning> {
    let ended = old.release.pins.iter().filter(|(path, pin)| {
        pin.origin == PinOrigin::Drop
            && new.slots.contains_key(*path)
            && old.code_hash(path) != new.code_hash(path)
            && new.release.pins.get(*path).is_none_or(|pin| pin.origin != PinOrigin::Drop)
    });
    let message = |path| {
        format!(
            "the template's code replaces the code drop on {path}; check that it includes that drop's changes"
        )
    };
    ended.map(|(path, _)| warning("pin_ended", message(path))).collect()
}

/// The parameters that got their value from a default which the template has now changed.
pub fn stale_defaults(old: &Loaded, new: &Loaded) -> Vec<Warning> {
    let earlier = old.model.parameters();
    let mut stale = new.model.parameters();
    stale.retain(|declared| {
        let before = earlier.iter().find(|one| one.name == declared.name);
        let before = before.and_then(|one| one.default.as_deref());
        let value = new.release.parameters.get(&declared.name).map(|value| value.expose());
        let has_new_default = declared.default.as_deref().is_some_and(|now| Some(now) != before);
        has_new_default && before.is_some() && value == before
    });
    let message = |name| {
        format!(
            "the parameter {name} has a new default, but keeps its earlier value, as with \
             CloudFormation; to change it, give `--parameter {name}=...`"
        )
    };
    stale.iter().map(|declared| warning("default_not_applied", message(&declared.name))).collect()
}

/// The NoEcho parameters that a rollback gives their earlier values, which may have been revoked.
pub fn older_secrets(live: &Loaded, earlier: &Loaded) -> Vec<Warning> {
    let mut restored = earlier.model.parameters();
    restored.retain(|declared| {
        let [now, then] = [live, earlier].map(|one| one.release.parameters.get(&declared.name));
        let exists = now.is_some() || live.release.hidden_parameters.contains(&declared.name);
        declared.no_echo && exists && then.is_some() && then != now
    });
    let message = |name| {
        format!(
            "this rollback gives the secret parameter {name} the value that it had in that release; \
             if that value was revoked, push that release's template with the current value instead"
        )
    };
    restored.iter().map(|declared| warning("older_secret", message(&declared.name))).collect()
}
