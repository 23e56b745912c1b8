//! The dispatcher, beyond what the other tests use it for.

use async_trait::async_trait;
use hotdrop_provider::{
    adapter::{Dispatcher, Provider, Result},
    wire::{CreateResult, Object},
};
use serde_json::json;

struct Counting(u32);

#[async_trait]
impl Provider for Counting {
    async fn configure(&mut self, _config: &Object) -> Result<()> {
        self.0 += 1;
        Ok(())
    }

    async fn create(&self, _news: Object) -> Result<CreateResult> {
        Ok(CreateResult { id: self.0.to_string(), outs: Object::new() })
    }
}

#[tokio::test]
async fn configure_runs_only_for_another_configuration() {
    let dispatcher = Dispatcher::new(Counting(0));
    for (zone, times) in [("a", "1"), ("a", "1"), ("b", "2")] {
        let event = json!({"method": "create", "config": {"zone": zone}, "news": {}});
        assert_eq!(dispatcher.dispatch(event).await["id"], times);
    }
}

#[tokio::test]
async fn a_missing_method_is_unimplemented_and_another_event_is_an_error() {
    let dispatcher = Dispatcher::new(Counting(0));
    let read = json!({"method": "read", "id": "i", "olds": {}});
    assert_eq!(dispatcher.dispatch(read).await, json!({"unimplemented": true}));
    assert!(dispatcher.dispatch(json!([])).await["error"]["message"].is_string());
}
