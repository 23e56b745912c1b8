//! Writes a random script: what is deployed, under which policy, and the rounds that follow.

use std::time::Duration;

use fastrand::Rng;
use hotdrop_protocol::{Target, drop_key::FUNCTION};
use serde_json::{Value, json};

use crate::{
    app::{self, API, App, FROM_SSM, Flag, Flow, Kind, Packaging},
    calls::Faults,
    model::{build::Build, families::Family},
    script::{Decision, Step, canary},
};

/// The operations that a round may find denied. The commonest are there twice.
#[rustfmt::skip]
const OPERATIONS: &[&str] = &[
    "GetObject", "HeadObject", "PutObject", "CopyObject", "DeleteObject", "SaveDownload",
    "ListObjects", "ListObjectVersions", "SendMessage", "PutEvents", "DescribeAlarms",
    "GetFunction", "GetFunction", "UpdateFunctionCode", "UpdateFunctionCode", "PublishVersion",
    "UpdateFunctionConfiguration", "UpdateFunctionConfiguration", "ListVersionsByFunction",
    "GetAlias", "ListAliases", "UpdateAlias", "UpdateAlias", "CreateAlias", "DeleteAlias", "Invoke",
    "CreateFunction", "DeleteFunction", "GetSetting", "PutSetting", "TagResource", "UntagResource",
    "GetProvisionedConcurrencyConfig", "PublishLayerVersion", "DeleteLayerVersion",
    "DescribeStacks", "DescribeStacks", "GetTemplate", "ListStackResources", "DescribeStackEvents",
    "DescribeStackResources", "GetStackPolicy", "ListExports", "CreateChangeSet",
    "DescribeChangeSet", "DescribeEvents", "ExecuteChangeSet", "DeleteChangeSet",
    "CancelUpdateStack", "ContinueUpdateRollback", "RollbackStack", "DeleteStack",
    "DetectStackDrift", "DescribeStackDriftDetectionStatus", "DescribeStackResourceDrifts",
    "GetParameter", "DescribeImages", "StartBuild", "BatchGetBuilds", "StopBuild",
    "DescribeStateMachine", "UpdateStateMachine", "GetResource", "CreateResource", "UpdateResource",
    "DeleteResource", "GetResourceRequestStatus", "CancelResourceRequest", "ReimportApi",
    "StartSchemaCreation", "GetSchemaCreationStatus",
];

pub struct Author {
    pub random: Rng,
    pub target: Target,
    /// Those that have been written, and that AWS would take.
    pub apps: Vec<App>,
    pub builds: u32,
    /// Code is dropped as source.
    pub uses_source: bool,
    pub had_image: bool,
    pub follows_images: bool,
    /// Then no other tool deploys. It would publish the edit, which drift cannot always repair.
    pub edits_inline_code: bool,
}

impl Author {
    pub fn new(random: Rng) -> Self {
        Self {
            random,
            target: app::stack(),
            apps: Vec::new(),
            builds: 10,
            uses_source: false,
            had_image: false,
            follows_images: false,
            edits_inline_code: false,
        }
    }

    pub fn script(mut self) -> Vec<Step> {
        // The deployer's six functions make its runs the dearest by far.
        self.target = match self.random.u8(..100) {
            0..2 => Target::Deployer,
            2..22 => app::standalone(),
            _ => app::stack(),
        };
        let first = self.first_app();
        self.apps.push(first);
        self.edits_inline_code = first.api.packaging == Packaging::Inline && self.random.bool();
        let policy = self.policy();
        self.follows_images = policy["follow_images"] == true;
        let repairs = policy["drift"] == "repair";
        let mut steps = vec![Step::On(self.target.clone()), Step::Policy(policy)];
        if self.target == Target::Deployer {
            let import = Step::Command(json!({"command": "import"}));
            // A stack that still reads as busy is not imported.
            let caught_up = Step::Wait(Duration::from_secs(5));
            steps.extend([Step::DeployByHand(first), Step::Rest, caught_up, import]);
        } else {
            steps.extend(self.one_in(4).then(|| self.faults()));
            steps.extend([Step::Release(first), Step::Decide(Decision::Approve)]);
        }
        let has_neighbour = self.target == app::stack() && self.one_in(20);
        if has_neighbour {
            steps.extend(self.next_door(Step::Push(App::first())));
        }
        for _ in 0..self.random.u8(1..=2) {
            steps.extend([Step::Check, self.faults()]);
            if has_neighbour {
                let drop = Step::Code(FUNCTION, self.build());
                steps.extend(self.next_door(drop));
            }
            if repairs && self.target != Target::Deployer && self.one_in(4) {
                steps.extend([Step::Tamper(self.function()), Step::Schedule]);
            } else {
                steps.extend(self.round());
            }
        }
        steps
    }

    fn round(&mut self) -> Vec<Step> {
        let mut steps = Vec::from_iter(self.one_in(6).then(|| self.edit()));
        let actions = self.random.u8(1..=5);
        let refusal_before = self.one_in(7).then(|| self.random.u8(..=actions));
        for number in 0..=actions {
            if refusal_before == Some(number) {
                steps.push(Step::Refuse(self.pick(OPERATIONS)));
            }
            if number < actions {
                steps.extend(self.action());
                steps.push(self.pause());
            }
        }
        let decision = if self.one_in(5) { Decision::Reject } else { Decision::Approve };
        steps.push(Step::Decide(decision));
        steps
    }

    /// A pause in seconds mostly ends while the deployer sleeps, and one in calls while it works.
    fn pause(&mut self) -> Step {
        if self.one_in(4) {
            return Step::AwaitCalls(self.random.usize(..60));
        }
        let longest = self.pick(&[300, 3000, 20_000, 150_000]);
        Step::Wait(Duration::from_millis(self.random.u64(..longest)))
    }

    fn next_door(&self, step: Step) -> [Step; 4] {
        let (there, back) = (Step::On(app::standalone()), Step::On(self.target.clone()));
        [there, step, Step::WillDecide(Decision::Approve), back]
    }

    fn first_app(&mut self) -> App {
        let mut app = App::first();
        if self.target == Target::Deployer {
            return app;
        }
        if self.one_in(3) {
            app.api.kind = self.pick(&[Kind::InVpc, Kind::SnapStart, Kind::Provisioned]);
        }
        if self.target.is_function() {
            self.uses_source = self.one_in(5);
            return app;
        }
        (app.layer, app.table) = (self.one_in(4).then(|| Build::healthy(3)), self.one_in(4));
        for _ in 0..self.pick(&[0, 0, 1, 1, 1, 2]) {
            self.add_feature(&mut app);
        }
        // A new layer makes SAM publish no Version, and an image takes no layer and no snapshot.
        let has_image = app.worker.packaging == Packaging::Image;
        app.layer = app.layer.filter(|_| !app.sam && !has_image);
        // The seal of an image's tag renames SAM's Version, which is a limit in `docs/promises.md`.
        if app.sam && has_image {
            app.worker.packaging = Packaging::HashedZip;
        }
        app
    }

    fn add_feature(&mut self, app: &mut App) {
        match self.random.u8(..21) {
            0..3 => app.nested = true,
            3..5 => *app = app.by_sam(),
            5 | 6 => app.api.packaging = Packaging::Inline,
            7 => app.worker.packaging = Packaging::Image,
            8 => app.api.packaging = Packaging::HashedZip,
            9 | 10 => app.flow = Some(Flow { revision: 1, in_file: self.random.bool() }),
            11 | 12 => app.flag = Some(Flag { value: "off", zone: "east" }),
            13 => app.queue = Some(FROM_SSM),
            14 | 15 => self.uses_source = true,
            _ => (0..2).for_each(|_| *app = app.at_revision(self.pick(&Family::ALL), 1)),
        }
    }

    fn policy(&mut self) -> Value {
        let mut canary = canary(&[10, 50], "15s");
        // The metrics show the same builds to be faulty as the alarm does.
        if self.random.bool() {
            (canary["alarms"], canary["analysis"]) = (json!([]), json!({}));
        }
        json!({
            "strategy": if self.one_in(12) { "change-set" } else { "auto" },
            "settle_after": self.pick(&["5s", "60s", "60s", "60s", "never"]),
            "settle_within": self.pick(&["90s", "15m"]),
            "approval": self.pick(&["never", "destructive", "destructive", "destructive", "always"]),
            "drift": self.pick(&["report", "report", "repair"]),
            "follow_images": self.one_in(3),
            "keep_versions": self.pick(&[1, 2, 10]),
            "canary": self.one_in(4).then_some(canary),
        })
    }

    fn faults(&mut self) -> Step {
        Step::Inject(Faults {
            kills: self.pick(&[0, 10, 40]),
            errors: self.pick(&[0, 30, 120]),
            stalls: self.pick(&[0, 20, 80]),
            events: self.pick(&[0, 50, 200]),
        })
    }

    /// The path of one of the target's functions.
    pub fn function(&mut self) -> &'static str {
        match self.target {
            Target::Stack(_) | Target::App(_) => self.pick(&[API, API, self.apps[0].worker_path()]),
            Target::Function(_) => FUNCTION,
            Target::Deployer => "WakeFunction",
        }
    }

    pub fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}
