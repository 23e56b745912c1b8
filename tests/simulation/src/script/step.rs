//! The steps of which scripts are made.

use std::time::Duration;

use hotdrop_protocol::{Target, function::Setting};
use serde_json::Value;

use crate::{
    app::App,
    calls::Faults,
    checks::Verdict,
    model::{World, build::Build},
    run::Run,
};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a script is short, and reads better without boxes")]
pub enum Step {
    /// The steps that follow are about this target. At first they are about the stack.
    On(Target),
    /// These defaults, with probes for every function unless they name their own.
    Policy(Value),
    /// Uploads the artifacts that are missing, and then the template or the function's definition.
    Push(App),
    /// The same template with other white space.
    Reformatted(App),
    /// The same with a release file, which has the parameters too.
    Release(App),
    /// For an app: uploads each member's files, and then the app's.
    Together(Vec<Part>),
    /// From now on, the app's history does not tell all that happens to its members.
    Shared,
    /// A standalone function's definition that names no code.
    Settings(App),
    /// For the function or layer at this path, which only a stack needs.
    Code(&'static str, Build),
    /// The same as source, which requires this library.
    Source(&'static str, Build, &'static str),
    /// A drop that cannot be read.
    Rubbish(&'static str),
    DeleteLastDrop,
    /// As `push` sends it with a template, and so before S3's event.
    Nudge,
    /// A command, which may leave out its target. The script goes on at once, so commands can race.
    Command(Value),
    /// To the release that was live at that check, counted from 0.
    RollBackTo(usize),
    /// Answers each deployment that comes to await approval.
    Decide(Decision),
    /// The same, but only once the next check has begun.
    WillDecide(Decision),
    Schedule,

    DeployByHand(App),
    /// For the update that has just begun.
    DisableRollback,
    DeleteByHand,
    DeleteArtifact(Build),
    /// Puts the second build at the first one's key, or under its image's tag.
    Overwrite(Build, Build),
    /// Puts the second app's nested template and state machine definition at the first one's keys.
    OverwriteFiles(App, App),
    /// In the console: other code on `$LATEST`. The next check repairs what is left of it.
    EditCode(&'static str),
    /// The same for the state machine's definition and the flag's value.
    EditResources,
    /// In the console: other code and memory, a tag less, and the alias on a version of that.
    Tamper(&'static str),
    /// Gives the SSM parameter that names the queue another value.
    RenameQueue(&'static str),
    /// Sets a stack policy that denies updates of this resource.
    Protect(&'static str),
    DeleteState,
    /// Until the next check.
    DamageState,

    /// Puts the account into a state that only one scenario needs.
    Arrange(fn(&mut World)),
    /// The same, for a state in which a sound drop may fail.
    Obstruct(fn(&mut World)),
    FailUpdates(u32),
    FailRollbacks(u32),
    FailInvokes(u32),
    FailAlarmReads(u32),
    RefuseSetting(Setting),
    /// Denies every call of this operation, until that is lifted or the next check begins.
    Refuse(&'static str),
    /// Lets everything come to rest under the refusal, checks that the status says so, and lifts it.
    Lift,
    /// Ends the refusal, and checks nothing.
    Allow,
    /// Until the next check.
    Inject(Faults),
    /// From now on no stack event has the token of its request.
    LoseTokens,
    /// From now on the deployer's new builds really make their checks.
    RunHandlerChecks,

    Wait(Duration),
    /// Until about so many more calls have been made, or nothing is left to happen.
    AwaitCalls(usize),
    /// Until the published status has an outcome for the last drop.
    Follow,
    /// Until an alias splits its traffic.
    AwaitCanary,
    AwaitStackStatus(&'static str),
    Await(fn(&World) -> bool),
    /// No event is delivered for this long.
    Lull(Duration),
    Rest,
    /// What a scenario expects on the way.
    Expect(fn(&Run) -> Verdict),
    /// Lets everything come to rest, with one sweep and no further fault, and checks the promises.
    Check,
}

/// One member's share of an app's release.
#[derive(Clone, Debug)]
pub struct Part {
    pub target: Target,
    pub after: Vec<Target>,
    pub app: App,
}

#[derive(Clone, Copy, Debug)]
pub enum Decision {
    Approve,
    Reject,
}
