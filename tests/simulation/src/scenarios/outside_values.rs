//! What a stack has besides its template: SSM values, a policy, and the state that others left it in.

use hotdrop_protocol::report::State::{Failed, RolledBack, Succeeded};
use serde_json::json;

use super::{Scenario, command, deployed, ends, says, second, unsettled};
use crate::{
    app::{API, App, FROM_SSM},
    checks::ensure,
    model::cloudformation::{MALFORMED_NAME, TAKEN_NAME},
    script::Step::*,
};

#[test]
fn a_settle_does_not_replace_a_queue_whose_name_has_changed_in_ssm() {
    let [first, next] =
        [App::first(), second()].map(|app| app.with(|it| it.queue = Some(FROM_SSM)));
    let mut given = deployed(first, unsettled());
    given.extend([Check, Push(next)]);
    let then = ends(Succeeded, next).and(|end| {
        let error = &end.ledger.status.as_ref().unwrap().settle_error;
        ensure!(error.as_ref().is_some_and(|it| it.message.contains("SSM")), "it says {error:?}");
        Ok(())
    });
    Scenario { given, when: vec![RenameQueue("second"), command("settle")], then }
        .survives_every_stop();
}

#[test]
fn a_hotswap_does_not_bypass_the_stacks_policy() {
    let then = ends(RolledBack, App::first()).and(|end| says(end, "stack policy"));
    let when = vec![Protect(API), Push(second())];
    Scenario { given: deployed(App::first(), json!({})), when, then }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn early_validation_says_what_is_wrong() {
    let then = ends(Failed, App::first()).and(|end| says(end, "does not match its pattern"));
    let when = vec![Push(App::first().with(|app| app.queue = Some(MALFORMED_NAME)))];
    Scenario { given: deployed(App::first(), json!({})), when, then }.survives_every_stop();
}

#[test]
fn an_update_that_someone_left_failed_is_rolled_back_before_a_change_set() {
    let [theirs, next] = [TAKEN_NAME, "jobs"].map(|it| App::first().with(|a| a.queue = Some(it)));
    let when = vec![DeployByHand(theirs), DisableRollback, Rest, Push(next)];
    Scenario { given: deployed(App::first(), json!({})), when, then: ends(Succeeded, next) }
        .survives_every_stop();
}
