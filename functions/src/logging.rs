//! Every line that a handler prints is one JSON document.

use hotdrop_engine::METRICS_TARGET;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

pub fn start() {
    // The SDK's own detail would quote requests, and with them secrets.
    let ours =
        Targets::new().with_target("hotdrop", Level::INFO).with_target("bootstrap", Level::INFO);
    let logs = fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false);
    // Metric lines are already JSON, and CloudWatch looks for their fields at the top level.
    let metrics = fmt::layer().without_time().with_level(false).with_target(false);
    tracing_subscriber::registry()
        .with(logs.with_filter(ours.with_default(Level::ERROR)))
        .with(metrics.with_filter(Targets::new().with_target(METRICS_TARGET, Level::INFO)))
        .init();
}
