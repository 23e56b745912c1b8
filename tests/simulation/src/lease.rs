//! The lease by itself, under delays that a whole run meets too seldom.

use hotdrop_store::{Opened, Store};

use crate::{
    app,
    calls::{Faults, Hub, Link},
    model::{Quirks, STATE_BUCKET, World},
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
