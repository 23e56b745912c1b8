use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::JoinHandle,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Stack, cloud::invoke};

/// Well under the half second that a function's update takes, and long enough to spare the cores.
const PAUSE: Duration = Duration::from_millis(100);

/// Invokes an alias in the background, from its creation until it is asked what it saw or dropped.
pub struct Caller {
    stop: Sender<()>,
    thread: JoinHandle<Vec<Value>>,
}

impl Stack<'_> {
    /// Starts to call a function's alias `live`. The first call is over when this returns.
    pub fn caller(&self, id: &str) -> Caller {
        let lambda = self.deployer.cloud.aws.lambda().clone();
        let alias = format!("{}:live", self.function_name(id));
        let ask = move || {
            invoke(&lambda, &alias, &json!({})).unwrap_or_else(|error| json!({"error": error}))
        };
        let mut answers = vec![ask()];
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                answers.push(ask());
            }
            answers.push(ask());
            answers
        });
        Caller { stop, thread }
    }
}

impl Caller {
    /// Makes a last call, and lists the values that one field of the answers took, without
    /// repetitions in a row. A call that failed is listed as `{"error": ...}`.
    pub fn saw(self, field: &str) -> Vec<Value> {
        let [values] = self.saw_each([field]);
        values
    }

    /// The same as [`Self::saw`], for several fields.
    pub fn saw_each<const N: usize>(self, fields: [&str; N]) -> [Vec<Value>; N] {
        drop(self.stop);
        let answers = self.thread.join().unwrap();
        fields.map(|field| {
            let mut values: Vec<_> =
                answers.iter().map(|answer| answer.get(field).unwrap_or(answer).clone()).collect();
            values.dedup();
            values
        })
    }

    /// Asserts that the alias served these builds in this order and nothing else, and that it serves
    /// the last one now. The calls may have missed an earlier build that served only for a moment.
    #[track_caller]
    pub fn assert_served(self, builds: &[&str]) {
        let seen = self.saw("build");
        let mut expected = builds.iter();
        let in_order = seen.iter().all(|seen| expected.any(|build| seen == build));
        let ends_right = seen.last().and_then(Value::as_str) == builds.last().copied();
        assert!(in_order && ends_right, "the alias served {}, not {builds:?}", json!(seen));
    }
}
