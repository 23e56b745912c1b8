//! An app's worker gives its members their turns itself. In one process they share its pace of
//! calls to Lambda, and none waits for a wake-up.

use std::time::Duration;

use futures::{StreamExt, future::BoxFuture, stream};
use hotdrop_protocol::{Target, command::Wake};
use hotdrop_store::{app::Duty, state::TargetState};
use tokio::time::Instant;

use super::{Request, take_turn};
use crate::{deployer::Deployer, membership::Invitation};

/// The number of concurrent turns is limited, since each member holds its evaluated templates in
/// memory.
const MEMBERS_AT_ONCE: usize = 20;
const WAIT_FOR_LEASE: Duration = Duration::from_millis(1500);

/// How a turn has ended is not looked at: the app reads each member's state afterwards.
pub fn give_turns<'a>(
    deployer: &'a Deployer,
    invitation: Invitation<'a>,
    due: &'a [(Target, Duty)],
    deadline: Instant,
) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        // If this read fails, each member makes its own and reports the error.
        let policy = deployer.store.policy().await.ok();
        let turns = due.iter().map(|(member, duty)| -> BoxFuture<'_, ()> {
            let request = Request {
                invitation: Some(invitation),
                policy: policy.as_ref(),
                wait_for_lease: WAIT_FOR_LEASE,
                // A later turn follows the last so closely that what it prefetched would be discarded.
                expects_drops: *duty == Duty::Join,
                ..Request::default()
            };
            Box::pin(async move {
                if Instant::now() < deadline {
                    take_turn(deployer, member, request, deadline).await;
                }
            })
        });
        let turns: Vec<_> = turns.collect();
        stream::iter(turns).buffer_unordered(MEMBERS_AT_ONCE).collect::<()>().await;
    })
}

/// The app looks by itself before long, so a failure only delays it.
pub async fn tell_app(deployer: &Deployer, state: &TargetState) {
    if let Some(membership) = &state.membership {
        let _ =
            deployer.cloud.signals.wake(&Wake::of(membership.app.clone()), Duration::ZERO).await;
    }
}
