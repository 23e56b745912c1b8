//! What one case works with: a cloud, and one name for the function and the stack that it may make.

mod function;
mod stack;

use std::time::Duration;

use hotdrop_cloud::{Cloud, ErrorKind};
use hotdrop_waiters::{Pace, Verdict, poll};

use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10 * 60);

const LONGEST_THROTTLE: Duration = Duration::from_secs(60);

pub const RUNTIME: &str = "python3.13";

/// What all cases share.
pub struct Fixtures {
    /// A role that Lambda may assume. It needs no rights.
    pub role: String,
    /// A versioned bucket. `hotdrop selftest` has none, so no unconfirmed assumption's case may use
    /// it.
    pub bucket: String,
    /// The text of an `index.py`, which differs for each number.
    pub source: fn(u32) -> String,
}

pub struct Lab<'a> {
    pub cloud: &'a Cloud,
    pub fixtures: &'a Fixtures,
    pub name: String,
}

pub fn python_source(number: u32) -> String {
    format!("def handler(event, context):\n    return {{'build': {number}}}\n")
}

impl Lab<'_> {
    /// Deletes the stack and the function of this name, if there are any.
    pub async fn clean_up(&self) -> Result<()> {
        self.delete_stack().await?;
        if self.cloud.functions.get(&self.name, None).await?.is_some() {
            self.cloud.functions.delete(&self.name).await?;
        }
        Ok(())
    }
}

async fn wait<T, F>(what: &str, look: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Verdict<T>>>,
{
    match poll(PATIENCE, look).await? {
        Verdict::Done(done) => Ok(done),
        Verdict::Failed(reason) => Err(Error::Untried(format!("{what} failed: {reason}"))),
        Verdict::Pending(_) => Err(Error::Untried(format!("{what} did not end in time"))),
    }
}

/// Several labs poll at once, so a call may be throttled for longer than the SDK retries it.
async fn despite_throttling<T, F>(call: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = hotdrop_cloud::Result<T>>,
{
    let look = || async {
        match call().await {
            Err(error) if error.kind == ErrorKind::Transient => Ok(Verdict::Pending(Pace::Steady)),
            answer => answer.map(Verdict::Done),
        }
    };
    match poll(LONGEST_THROTTLE, look).await? {
        Verdict::Done(answer) => Ok(answer),
        _ => Ok(call().await?),
    }
}
