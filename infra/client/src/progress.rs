//! What a long call tells its caller while it works.

use hotdrop_protocol::{
    Target,
    app::MemberReport,
    report::{DeploymentReport, DropRef},
};

pub trait Progress: Send + Sync {
    /// Must return quickly, because the call that reports waits for it.
    fn report(&self, event: Event<'_>);
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// An upload of this many bytes begins.
    Uploading {
        target: &'a Target,
        bytes: u64,
    },
    /// This many more bytes of the upload have left. A retry counts no byte twice.
    Sent {
        bytes: u64,
    },
    /// `count` of the stack's `total` artifacts were missing, and are now uploaded.
    Uploaded {
        target: &'a Target,
        count: usize,
        total: usize,
        bytes: u64,
    },
    /// The upload that starts a deployment begins. From here on, the target may change.
    Dropping {
        target: &'a Target,
    },
    Dropped {
        target: &'a Target,
        drop: &'a DropRef,
    },
    /// The deployer is too old for a stack's termination protection and topics, so the stack is
    /// dropped again without them.
    SettingsLeftOut {
        target: &'a Target,
    },
    /// The deployer has been given work, which goes on even if the caller stops waiting.
    Waiting {
        target: &'a Target,
    },
    /// `promote` has copied `count` of a build's `total` files. The destination had the others.
    Copied {
        target: &'a Target,
        count: usize,
        total: usize,
    },
    /// A member of the app that is being followed has a new state.
    Member(&'a MemberReport),
    /// The deployment that is being followed has a new state, reason to wait or step of its canary.
    Deployment {
        target: &'a Target,
        report: &'a DeploymentReport,
    },
}
