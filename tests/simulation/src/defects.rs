//! The checks can fail: each turns red in a world that lacks something on which hotdrop relies.

use crate::{model::Defect, scenarios::failing_probe, seeds};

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
