//! The checks can fail: each turns red in a world that lacks something on which hotdrop relies.

use serde_json::json;

use crate::{
    app::{API, App},
    model::{
        Defect,
        build::{Build, Health},
    },
    run::Snapshot,
    scenarios::failing_probe,
    script::Step::{self, *},
    seeds,
};

/// Plays `when` over the deployed app, which must go well without the defect and fail with it.
fn breaks(defect: Defect, app: App, when: &[Step], expected: &str) {
    let given = [Policy(json!({"settle_after": "never"})), Release(app)];
    let mut start = Snapshot::after(&given).unwrap();
    start.play(when, None).expect("the same run without the defect");
    start.world.defect = Some(defect);
    let broken = start.play(when, None).err().expect("no check noticed the defect");
    assert!(broken.contains(expected), "{broken}");
}

fn with_a_queue() -> App {
    App::first().with(|app| app.queue = Some("jobs"))
}

fn settle() -> Step {
    Command(json!({"command": "settle"}))
}

#[test]
fn a_world_without_fences_breaks_a_promise() {
    let broken = |seed: &u64| seeds::play(*seed, Some(Defect::IgnoresFences)).is_err();
    let seed = (0..100).find(broken).expect("no run noticed that the fences were gone");
    seeds::play(seed, None).expect("the same run with fences");
}

#[test]
fn a_swallowed_undo_breaks_all_or_nothing() {
    let scenario = failing_probe();
    let mut start = scenario.start().unwrap();
    start.world.defect = Some(Defect::SwallowsUndo);
    let broken = scenario.play(&start, None).unwrap_err();
    assert!(broken.contains("Api has MemorySize(256), not MemorySize(128)"), "{broken}");
}

#[test]
fn a_seal_that_does_not_hold_lets_other_code_go_live() {
    let next = App::first().with(|app| (app.api.build, app.table) = (Build::healthy(7), true));
    let when = [
        Push(next),
        AwaitStackStatus("UPDATE_IN_PROGRESS"),
        Overwrite(next.api.build, Build::healthy(8)),
    ];
    breaks(Defect::IgnoresObjectVersions, App::first(), &when, "as no release has it");
}

#[test]
fn a_seal_that_does_not_hold_lets_a_settle_change_what_is_served() {
    let next = App::first().with(|app| app.api.build = Build::healthy(7));
    let overwrite = Overwrite(next.api.build, Build { number: 66, health: Health::Throws });
    let when = [Push(next), Follow, overwrite, Follow, settle()];
    breaks(Defect::IgnoresObjectVersions, App::first(), &when, "a settle changed what is served");
}

#[test]
fn a_settle_that_replaces_a_queue_loses_data() {
    let when = [Code(API, Build::healthy(7)), Follow, settle()];
    breaks(Defect::ReplacesQueues, with_a_queue(), &when, "the settle hotdrop-settle");
}

#[test]
fn a_change_set_that_hides_a_replacement_loses_data_without_approval() {
    let when = [Push(with_a_queue().with(|app| app.table = true))];
    breaks(Defect::ReplacesQueues, with_a_queue(), &when, "holds data, without approval");
}

#[test]
fn a_swallowed_move_of_an_alias_makes_the_status_untrue() {
    let when = [Code(API, Build::healthy(7))];
    breaks(Defect::SwallowsAliasMoves, App::first(), &when, "was said to have succeeded");
}

#[test]
fn a_lost_status_leaves_a_stall_untold() {
    let when = [Refuse("DescribeStacks"), Code(API, Build::healthy(7))];
    breaks(Defect::LosesStatuses, App::first(), &when, "nothing is blocked");
}
