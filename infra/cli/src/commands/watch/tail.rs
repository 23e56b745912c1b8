//! Streams the logs of the watched targets' functions.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use hotdrop_client::{
    Deployers, Error,
    logs::{Line, Logs},
};
use hotdrop_protocol::{ErrorCode, Target};
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::screen::Screen;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

/// Asks to follow a target's functions as they are now.
pub struct Follow {
    pub deployers: Arc<Deployers>,
    pub region: String,
    pub target: Target,
}

pub async fn tail(screen: &Screen, mut requests: mpsc::UnboundedReceiver<Follow>) -> Infallible {
    let since = Timestamp::now();
    let mut followed = BTreeMap::<_, Logs>::new();
    loop {
        while let Ok(Follow { deployers, region, target }) = requests.try_recv() {
            let Ok(deployer) = deployers.in_region(&region) else { continue };
            match Logs::open(&deployer.client, &target, None, since).await {
                Ok(mut logs) => {
                    let place = (target, region);
                    followed.remove(&place).into_iter().for_each(|old| logs.continue_from(old));
                    followed.insert(place, logs);
                }
                Err(error) if error.failure.code == ErrorCode::AccessDenied => {
                    warn(screen, &target, &error)
                }
                // The target may have no functions, or may not exist yet.
                Err(_) => {}
            }
        }
        for ((target, _), logs) in &mut followed {
            match logs.read_new().await {
                Ok(mut lines) => {
                    lines.retain(|line| !is_routine(line));
                    screen.log_lines(target, &lines).await;
                }
                Err(error) => warn(screen, target, &error),
            }
        }
        tokio::time::sleep(Logs::pause_for(followed.values()).max(SHORTEST_PAUSE)).await;
    }
}

fn warn(screen: &Screen, target: &Target, error: &Error) {
    if screen.is_new(&format!("{target} {}", error.failure.code)) {
        screen.output.warn(&format!("cannot show the logs of {target}: {error}"));
        screen.output.hint(&error.hint());
    }
}

/// Lambda writes these around every call. A report of a call that has failed has a `Status`.
fn is_routine(Line { message, .. }: &Line) -> bool {
    let starts = ["INIT_START ", "START RequestId: ", "END RequestId: ", "REPORT RequestId: "];
    starts.iter().any(|start| message.starts_with(start)) && !message.contains("Status: ")
}
