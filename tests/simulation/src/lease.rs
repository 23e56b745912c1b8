//! The lease by itself, under delays and races that a whole run meets too seldom.

use std::time::Duration;

use hotdrop_engine::Trigger;
use hotdrop_protocol::command::Wake;
use hotdrop_store::{LEASE, Opened, Store};

use crate::{
    app,
    calls::{Faults, Hub, Link},
    driver::deployer,
    model::{Event, Quirks, STATE_BUCKET, World},
};

#[tokio::test(start_paused = true)]
async fn a_renewal_that_is_answered_after_it_has_run_out_allows_no_call() {
    for seed in 0..20 {
        let hub = Hub::new(World::new(seed, Quirks::default()));
        let store = Store::new(Link::new(&hub, "slow".into()).cloud(), STATE_BUCKET.into());
        let Ok(Opened::Free { journal, .. }) = store.open(&app::stack()).await else { panic!() };
        hub.lock().faults = Faults { stalls: 1000, ..Faults::NONE };
        let began = tokio::time::Instant::now();
        assert!(journal.hold().await.is_err(), "held after {:?}", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_wake_up_waits_for_one_worker_and_ends_when_it_meets_a_later_one() {
    let (hub, target) = (Hub::new(World::new(0, Quirks::default())), app::stack());
    let link = Link::new(&hub, "worker".into());
    let store = Store::new(link.cloud(), STATE_BUCKET.into());
    let take_lease = async || {
        let Ok(Opened::Free { journal, .. }) = store.open(&target).await else { panic!() };
        journal.hold().await.unwrap();
    };
    let deliver = async |wake| {
        let limit = Duration::from_secs(60);
        deployer(&link).advance(&target, Trigger::Wake(wake), limit).await.unwrap();
        match hub.lock().world.outbox.pop() {
            Some((Event::Wake(wake), _)) => Some(wake),
            _ => None,
        }
    };
    take_lease().await;
    let waiting = deliver(Wake::of(target.clone())).await.expect("it did not wait");
    let waiting = deliver(waiting).await.expect("it did not go on waiting");
    tokio::time::sleep(LEASE).await;
    take_lease().await;
    assert!(deliver(Wake { reconcile: true, ..waiting.clone() }).await.is_some());
    assert_eq!(deliver(waiting).await, None);
}
