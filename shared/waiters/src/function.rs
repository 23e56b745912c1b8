//! When a function may be changed, and when a change has taken.

use hotdrop_cloud::functions::Function;
use hotdrop_protocol::function::Setting;

use crate::{Pace, Verdict};

/// Done when Lambda would accept an update, whatever became of the last one.
pub fn idle(function: Function) -> Verdict<Function> {
    if is_busy(&function) { Verdict::Pending(pace(&function)) } else { Verdict::Done(function) }
}

/// Done when the update that replaced `revision_before` serves.
pub fn updated(function: Function, revision_before: &str) -> Verdict<Function> {
    // A read can lag behind the update, and would then show the outcome of the previous update.
    if function.revision == revision_before {
        return Verdict::Pending(pace(&function));
    }
    active(function)
}

/// Done when a function or a published version can be invoked.
pub fn active(function: Function) -> Verdict<Function> {
    let reason = |given: &Option<String>| {
        Verdict::Failed(given.clone().unwrap_or_else(|| "Lambda gave no reason".to_owned()))
    };
    match (function.state.as_str(), function.update_status.as_deref()) {
        _ if is_busy(&function) => Verdict::Pending(pace(&function)),
        (_, Some("Failed")) => reason(&function.update_reason),
        ("Failed", _) => reason(&function.state_reason),
        ("Active", Some("Successful") | None) => Verdict::Done(function),
        _ => Verdict::Pending(Pace::Slow),
    }
}

fn is_busy(function: &Function) -> bool {
    function.state == "Pending" || function.update_status.as_deref() == Some("InProgress")
}

fn pace(function: &Function) -> Pace {
    let slow = function.image.is_some()
        || function.settings.iter().any(|setting| match setting {
            Setting::VpcConfig(vpc) => !vpc.subnet_ids.is_empty(),
            Setting::SnapStart(apply_on) => apply_on != "None" && function.state == "Pending",
            _ => false,
        });
    if slow { Pace::Slow } else { Pace::Fast }
}

#[cfg(test)]
mod tests {
    use hotdrop_protocol::function::VpcConfig;

    use super::*;

    fn function(state: &str, update_status: Option<&str>) -> Function {
        Function {
            revision: "new".into(),
            state: state.into(),
            state_reason: Some("init error".into()),
            update_status: update_status.map(Into::into),
            update_reason: Some("key disabled".into()),
            ..Function::default()
        }
    }

    fn word(verdict: Verdict<Function>) -> String {
        match verdict {
            Verdict::Pending(pace) => format!("{pace:?}"),
            Verdict::Done(_) => "done".into(),
            Verdict::Failed(reason) => reason,
        }
    }

    #[test]
    fn an_update_is_done_only_when_active_and_successful() {
        for (state, status, expected) in [
            ("Active", Some("Successful"), "done"),
            ("Active", Some("InProgress"), "Fast"),
            ("Pending", None, "Fast"),
            ("Active", Some("Failed"), "key disabled"),
            ("Failed", None, "init error"),
            ("Inactive", Some("Successful"), "Slow"),
            ("Active", Some("SomethingNew"), "Slow"),
        ] {
            assert_eq!(word(updated(function(state, status), "old")), expected);
        }
    }

    #[test]
    fn a_read_from_before_the_update_is_not_its_outcome() {
        assert_eq!(word(updated(function("Active", Some("Successful")), "new")), "Fast");
    }

    #[test]
    fn a_failed_update_does_not_block_the_next() {
        assert_eq!(word(idle(function("Active", Some("Failed")))), "done");
    }

    #[test]
    fn vpc_and_image_functions_are_polled_slowly() {
        let busy = function("Active", Some("InProgress"));
        let vpc = VpcConfig { subnet_ids: ["subnet-1".into()].into(), ..VpcConfig::default() };
        let in_vpc = Function { settings: vec![Setting::VpcConfig(vpc)], ..busy.clone() };
        assert_eq!(word(idle(in_vpc)), "Slow");
        assert_eq!(word(idle(Function { image: Some("repo@sha256:1".into()), ..busy })), "Slow");
    }
}
