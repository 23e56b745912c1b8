//! What a run lets people see, and its trace. A run stays on one thread, so both are kept by thread.

use std::{cell::RefCell, io, sync::Once, time::Duration};

thread_local! {
    static SHOWN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static TRACE: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Starts a run's output afresh, with the engine's logs in it.
pub fn begin() {
    static SUBSCRIBER: Once = Once::new();
    SUBSCRIBER.call_once(|| {
        let logs = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        logs.without_time().with_writer(|| Logs).init();
    });
    SHOWN.take();
}

/// A log line, an event, an error or the answer to a command.
pub fn show(text: String) {
    TRACE
        .with_borrow_mut(|trace| trace.iter_mut().for_each(|t| t.push(format!("{:10}{text}", ""))));
    SHOWN.with_borrow_mut(|shown| shown.push(text));
}

pub fn take_shown() -> Vec<String> {
    SHOWN.take()
}

pub fn trace(now: Duration, line: impl FnOnce() -> String) {
    TRACE.with_borrow_mut(|trace| {
        if let Some(trace) = trace {
            trace.push(format!("{:9.3} {}", now.as_secs_f64(), line()));
        }
    });
}

pub fn traced<T>(run: impl FnOnce() -> T) -> (T, String) {
    TRACE.set(Some(Vec::new()));
    let outcome = run();
    (outcome, TRACE.take().unwrap_or_default().join("\n"))
}

struct Logs;

impl io::Write for Logs {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        show(String::from_utf8_lossy(line).trim_end().to_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
