//! What `hotdrop selftest` and the deployer agree on, so that the test need not edit the policy.

use crate::policy::{DriftPolicy, Policy, Probe};

/// The logical id of the function that is probed.
pub const FUNCTION: &str = "Function";

const MARK: &str = "-selftest-";
const RANDOM_DIGITS: usize = 6;

/// `unique` is in hex. Check digits follow it, so that a user's name that ends in a date or a
/// commit's id does not pass for a self-test's.
pub fn name(prefix: &str, unique: &str) -> String {
    let random = format!("{unique:.RANDOM_DIGITS$}");
    let number = u32::from_str_radix(&random, 16).unwrap_or_default();
    let check = (number.wrapping_mul(0x9e_3779) ^ 0x5e_1f7e) & 0xff_ffff;
    format!("{prefix}{MARK}{random}{check:06x}")
}

pub fn is_name(given: &str) -> bool {
    given.rsplit_once(MARK).is_some_and(|(prefix, id)| name(prefix, id) == given)
}

/// The user's policy, adjusted for a self-test. The settings that limit an uploader's rights stay
/// as they are, since anyone may give a stack a self-test's name.
pub fn policy(users: Policy) -> Policy {
    let mut policy = Policy {
        probes: [(FUNCTION.into(), Probe::default())].into(),
        canary: None,
        drift: DriftPolicy::Ignore,
        ..users
    };
    policy.settle_after.0 = None;
    policy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_the_random_ending_is_a_selftests() {
        assert!(is_name(&name("shop", "0123456789abcdef")));
        let of_a_case = name("shop", "012345") + "-1";
        let with_a_typo = name("shop", "012345").replace("012345", "012346");
        let users = ["shop", "shop-selftest-", "shop-selftest-20261231", "a-selftest-9324f2d6c0ab"];
        for other in users.into_iter().chain([&*of_a_case, &with_a_typo]) {
            assert!(!is_name(other), "{other}");
        }
    }
}
