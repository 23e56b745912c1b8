//! What people edit or overwrite reaches no alias.

use hotdrop_protocol::report::State::{Rejected, RolledBack, Succeeded};
use serde_json::json;

use super::{Scenario, broken, command, deployed, ends, says, second, unsettled};
use crate::{
    app::{API, App},
    model::build::Health,
    script::Step::{self, *},
};

fn with_more_memory() -> App {
    App::first().with(|app| app.api.memory = 256)
}

/// The first app, with `app` hotswapped over it and not settled.
fn hotswapped(app: App) -> Vec<Step> {
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Push(app)]);
    given
}

#[test]
fn a_hotswap_of_a_setting_does_not_publish_an_edit() {
    let when = vec![EditCode(API), Push(with_more_memory())];
    let given = deployed(App::first(), json!({"probes": {}}));
    Scenario { given, when, then: ends(Succeeded, with_more_memory()) }.survives_every_stop();
}

#[test]
fn an_edit_is_not_published_for_a_release_that_may_not_read_its_artifact() {
    let when = vec![EditCode(API), Refuse("HeadObject"), Push(with_more_memory())];
    let given = deployed(App::first(), json!({"probes": {}}));
    let then = ends(Rejected, App::first()).and(|end| says(end, "foreign_code"));
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_change_set_does_not_publish_an_edit() {
    let app = with_more_memory().with(|app| app.table = true);
    let (given, when) = (deployed(App::first(), json!({})), vec![EditCode(API), Push(app)]);
    Scenario { given, when, then: ends(Succeeded, app) }.survives_every_stop();
}

#[test]
fn a_settle_does_not_publish_an_edit() {
    let (given, when) = (hotswapped(with_more_memory()), vec![EditCode(API), command("settle")]);
    Scenario { given, when, then: ends(Succeeded, with_more_memory()) }.survives_every_stop();
}

#[test]
fn a_settle_does_not_deploy_refused_code_that_has_overwritten_the_releases() {
    let when = vec![Overwrite(second().api.build, broken(Health::Throws)), Rest, command("settle")];
    Scenario { given: hotswapped(second()), when, then: ends(RolledBack, second()) }
        .survives_every_stop();
}

#[test]
fn the_live_template_dropped_again_puts_back_the_code_and_the_alias() {
    let app = App::first().with(|app| app.api.tag = None);
    let given = deployed(app, json!({}));
    Scenario { given, when: vec![Tamper(API), Push(app)], then: ends(Succeeded, app) }
        .survives_every_stop();
}

#[test]
fn an_undone_canarys_version_stops_no_plain_deploy_once_an_edit_is_repaired() {
    let policy = json!({"canary": crate::script::canary(&[10], "1h")});
    let mut given = deployed(App::first(), policy);
    // After this the first app is an earlier one, which each check deploys by hand.
    given.extend([Check, DeployByHand(with_more_memory()), Check]);
    let when = vec![EditCode(API), Push(App::first()), AwaitCanary, command("cancel")];
    Scenario { given, when, then: ends(RolledBack, with_more_memory()) }
        .keeps_the_promises_at_every_stop();
}
