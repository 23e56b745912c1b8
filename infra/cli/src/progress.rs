//! Shows the client's progress as timed lines, a spinner and a bar.

use hotdrop_client::{Event, Progress};
use hotdrop_protocol::{
    Target,
    report::{DeploymentReport, State},
};
use indicatif::HumanBytes;

use crate::{
    output::{Output, Paint, plain},
    render,
};

impl Progress for Output {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::Uploading { target, bytes } => {
                self.transfer(format!("{target}: uploading"), bytes);
            }
            Event::Sent { bytes } => self.advance(bytes),
            Event::Uploaded { target, count, total, bytes } => {
                let size = HumanBytes(bytes);
                self.step(&format!("{target}: uploaded {count} of {total} artifacts, {size}"));
            }
            Event::Dropping { target } => {
                self.activity(format!("{target}: dropping"));
                self.mark_dropping(target);
            }
            Event::Dropped { target, drop } => {
                let file = drop.key.rsplit('/').next().unwrap_or_default();
                self.step(&format!("{target}: dropped {file}"));
            }
            Event::SettingsLeftOut { target } => self.warn(&format!(
                "the deployer is too old to set termination protection and topics, so {target} is \
                 dropped again without them; `hotdrop install` upgrades it"
            )),
            Event::Waiting { target } => {
                self.mark_deploying(target);
                self.activity(format!("{target}: waiting for the deployer"));
            }
            Event::Copied { target, count, total } => {
                self.step(&format!("{target}: copied {count} of {total} files"));
            }
            Event::Member(member) => {
                self.step(&format!("  {}", render::member(member, self.stderr)))
            }
            Event::Deployment { target, report } => show_deployment(self, target, report),
        }
    }
}

/// Such as `stacks/api: applying (hotswap)`.
pub fn describe(target: &Target, report: &DeploymentReport, paint: Paint) -> String {
    let detail = report.waiting_for.as_deref().map(|what| format!("waiting for {}", plain(what)));
    let detail = detail
        .or(report.canary.as_ref().map(|canary| format!("canary {}", render::canary(canary))));
    let detail = detail.or(report.route.map(|route| route.to_string()));
    let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    format!("{target}: {}{detail}", render::state(report.state, paint))
}

/// Shows the plan and the command that approves it, if the deployment awaits approval.
pub fn ask_for_approval(output: &Output, target: &Target, report: &DeploymentReport) {
    if report.state == State::AwaitingApproval {
        // If the deployment has an error, it is the rollback that waits for approval.
        report.error.iter().for_each(|error| output.warn(&error.message));
        output.note(&render::approval(target, report, output.stderr));
        output.remind_of_flags();
    }
}

fn show_deployment(output: &Output, target: &Target, report: &DeploymentReport) {
    output.step(&describe(target, report, output.stderr));
    ask_for_approval(output, target, report);
    if report.state.is_final() {
        for warning in report.plan.iter().flat_map(|plan| &plan.warnings) {
            output.warn(&warning.message);
        }
    } else {
        output.activity(format!("{target}: {} {}", plain(&report.deployment), report.state));
    }
}
