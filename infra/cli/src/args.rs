//! The command line. Help is not wrapped, so its lines are broken here to fit 80 columns.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use hotdrop_client::Settings;
use hotdrop_protocol::{DeploymentId, ReleaseId, ResourcePath, Target, policy::Period};

const OVERVIEW: &str = "\
A target is `stacks/<name>`, `functions/<name>`, `apps/<name>`, or `self` for
the deployer, which is the part of hotdrop that runs in your account. Any other
bare name means a stack.

A drop is a file uploaded to the deployer's bucket. A release is a target's
template, parameters, tags and code. A hotswap deploys a release by direct API
calls, and a settle later records it in the CloudFormation stack.

Examples:
  hotdrop install                        Install the deployer in your account
  hotdrop push app.yaml --target orders  Deploy, by hotswap where that is safe
  hotdrop push . --config-env prod       Deploy a SAM project to production
  hotdrop push cdk.out                   Deploy every stack of a CDK app
  hotdrop push .serverless               Deploy what `serverless package` wrote
  hotdrop status orders                  See what is live
  hotdrop rollback orders                Go back to the previous release";

const ROLLBACK: &str = "\
A rollback cancels older queued drops, and any deployment that can still be
stopped. Without `--to`, it returns to the latest release that differs from the
live one in what runs. If a deployment has already started making changes, it
returns to the release that was live before that deployment.";

const INSTALL: &str = "\
The defaults apply to the first install. After that, an option that you leave
out keeps its last value, except `--package`. Separate list items with commas.";

const ROLES: &str = "\
Roles:
  viewer    status, history, plan, rollback --dry-run, logs
  uploader  push
  operator  status, history, rollback, cancel, settle, freeze, unfreeze
  approver  status, history, approve, reject";

const TARGET: &str = "A stack's name, `functions/<name>` or `self`";
const TARGET_OR_APP: &str = "A stack's name, `functions/<name>`, `apps/<name>` or `self`";
const DEPLOYMENT: &str = "The deployment's id, which `status` shows";

fn examples(arguments: &[&str]) -> String {
    arguments.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  hotdrop {line}"))
}

/// Drop a build in a bucket. It is live in about a second, and CloudFormation
/// catches up behind it.
#[derive(Parser)]
#[command(name = "hotdrop", version, verbatim_doc_comment, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The name of the deployer's stack. You can also set
    /// HOTDROP_NAME
    #[arg(long, global = true, verbatim_doc_comment, default_value = "hotdrop")]
    #[arg(env = "HOTDROP_NAME", hide_env = true)]
    pub name: String,
    /// The AWS region, as for the AWS CLI
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile, as for the AWS CLI
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Print JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Stop waiting for a deployment after this long, such
    /// as `5m`. The deployment continues
    #[arg(long, global = true, verbatim_doc_comment, value_name = "TIME", value_parser = period)]
    pub timeout: Option<Period>,
}

impl Global {
    pub fn settings(&self) -> Settings {
        Settings {
            name: self.name.clone(),
            region: self.region.clone(),
            profile: self.profile.clone(),
            timeout: self.timeout.map(|period| period.0),
        }
    }
}

fn period(text: &str) -> Result<Period, String> {
    Period::try_from(text.to_owned()).map_err(|error| error.to_string())
}

#[derive(Subcommand)]
pub enum Command {
    /// Create, upgrade or repair the deployer's stack
    #[command(after_help = format!("{INSTALL}\n\n{}", examples(&[
        "install",
        "install --stacks 'orders-*' --functions 'orders-*'",
    ])))]
    Install(Install),
    /// Upload a project, and follow its deployment to the end
    #[command(after_help = examples(&[
        "push template.yaml --target orders",
        "push . --config-env prod --parameter Version=7",
        "push cdk.out --stack 'Prod/*'",
        "push cdk.out --app shop",
        "push .serverless",
        "push api.zip --target orders --function Api",
    ]))]
    Push(Push),
    /// Build and push at each save, and show the functions' logs
    #[command(after_help = examples(&[
        "watch template.yaml --target orders-dev",
        "watch . --config-env dev --build ./build.sh",
        "watch cdk.out --stack 'Dev/*'",
        "watch api.zip --target orders-dev --function Api --build make",
    ]))]
    Watch(Watch),
    /// Show what `push` would do, and change nothing
    #[command(after_help = examples(&[
        "plan template.yaml --target orders",
        "plan . --config-env prod",
        "plan cdk.out --stack 'Prod/*'",
        "plan cdk.out --format markdown --exit-code > plan.md",
    ]))]
    Plan {
        #[command(flatten)]
        project: Project,
        /// `text`, `json` or `markdown`
        #[arg(long, value_enum, default_value_t, hide_possible_values = true)]
        format: PlanFormat,
        /// Exit with 3 if something would change
        #[arg(long)]
        exit_code: bool,
    },
    /// Deploy a live build to another target, region or account
    #[command(after_help = examples(&[
        "promote orders-dev --to orders-prod",
        "promote apps/shop --to apps/shop --to-profile prod --require-soak 2h",
    ]))]
    Promote(Promote),
    /// Show the plan between two template files, without calling AWS
    #[command(after_help = examples(&["diff old.yaml new.yaml --parameter Stage=prod"]))]
    Diff(Diff),
    /// Show the live release and the newest deployment
    #[command(after_help = examples(&["status", "status functions/thumbnails"]))]
    Status {
        /// A stack's name, `functions/<name>` or `apps/<name>`. By default, all
        target: Option<Target>,
        /// List every resource in full, even in a terminal
        #[arg(long)]
        all: bool,
    },
    /// Print the logs of a target's functions
    #[command(after_help = examples(&["logs orders", "logs orders Api --since 2h --follow"]))]
    Logs(Logs),
    /// Show a target's deployments as a timeline, and its releases
    #[command(after_help = examples(&["history orders"]))]
    History {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Print a target's outputs
    #[command(after_help = examples(&["outputs orders --require Url --format env"]))]
    Outputs {
        #[arg(help = TARGET)]
        target: Target,
        /// Fail if this output is missing
        #[arg(long, value_name = "KEY")]
        require: Vec<String>,
        /// Look in this stack for missing outputs
        #[arg(long, value_name = "TARGET")]
        fallback: Option<Target>,
        /// `table`, `json`, or `env`: KEY=value lines, quoted
        /// for a shell
        #[arg(
            long,
            value_enum,
            default_value_t,
            hide_possible_values = true,
            verbatim_doc_comment
        )]
        format: OutputsFormat,
    },
    /// Make an earlier release live again
    #[command(after_help = format!("{ROLLBACK}\n\n{}", examples(&[
        "rollback orders",
        "rollback orders --to 3f2a9c01d7be",
        "rollback orders --dry-run",
    ])))]
    Rollback {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        /// Return to this release, from `history`
        #[arg(long, value_name = "RELEASE")]
        to: Option<ReleaseId>,
        /// Show the plan of that rollback, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Pause a target's deployments. Rollbacks still run
    #[command(after_help = examples(&["freeze orders --reason incident-142"]))]
    Freeze {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        /// The reason, shown to anyone who pushes meanwhile
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// End a freeze, and deploy the drops that were queued
    #[command(after_help = examples(&["unfreeze orders"]))]
    Unfreeze {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Record hotswapped changes in the CloudFormation stack now
    #[command(after_help = examples(&["settle orders"]))]
    Settle {
        /// A stack's name
        target: Target,
    },
    /// Replace separately pushed code with the template's code
    #[command(after_help = examples(&["unpin orders Api"]))]
    Unpin {
        /// A stack's name
        target: Target,
        /// The function's or layer's logical id
        id: ResourcePath,
    },
    /// Undo the running deployment, and withdraw queued drops
    #[command(after_help = examples(&["cancel orders"]))]
    Cancel {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Approve a waiting deployment, whose plan `status` shows
    #[command(after_help = examples(&["approve orders d7-3fa9"]))]
    Approve {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        #[arg(help = DEPLOYMENT)]
        deployment: DeploymentId,
        /// For an app: approve only if this is still its plan id
        #[arg(long, value_name = "ID")]
        plan: Option<String>,
    },
    /// Reject a deployment that is waiting for approval
    #[command(after_help = examples(&["reject orders d7-3fa9"]))]
    Reject {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        #[arg(help = DEPLOYMENT)]
        deployment: DeploymentId,
    },
    /// Check what runs against the live release, and fail on drift
    #[command(after_help = examples(&["drift", "drift orders --repair"]))]
    Drift {
        /// A stack's name, or `functions/<name>`. By default, all targets
        target: Option<Target>,
        /// Undo the drift by restoring the live release
        #[arg(long)]
        repair: bool,
    },
    /// Start managing an existing stack or function
    #[command(after_help = examples(&[
        "import orders",
        "import functions/thumbnails --code-only",
        "import --tag team=payments --tag team=orders",
    ]))]
    Import {
        #[arg(help = TARGET, required_unless_present = "tag", conflicts_with = "tag")]
        target: Option<Target>,
        /// Import every stack that has any of these tags
        #[arg(long, value_name = "KEY=VALUE")]
        tag: Vec<String>,
        /// Deploy only the function's code, and leave its
        /// settings to another tool
        #[arg(long, conflicts_with = "tag", verbatim_doc_comment)]
        code_only: bool,
    },
    /// List the runtimes that hotdrop can build source code for
    #[command(after_help = examples(&["runtimes"]))]
    Runtimes,
    /// Check the installation, and suggest fixes
    #[command(after_help = examples(&["doctor"]))]
    Doctor,
    /// Test the installation with a temporary stack in your account
    #[command(after_help = examples(&["selftest", "selftest --prefix orders --json"]))]
    Selftest(Selftest),
    /// Print the IAM policy for one role on one target
    #[command(after_help = format!("{ROLES}\n\n{}", examples(&["access orders --as viewer > policy.json"])))]
    Access {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        /// `viewer`, `uploader`, `operator` or `approver`
        #[arg(long = "as", value_name = "ROLE", value_enum, hide_possible_values = true)]
        role: AccessRole,
    },
    /// Print the IAM policy for an uploader of one target
    #[command(after_help = examples(&["uploader-policy orders --code-only > policy.json"]))]
    UploaderPolicy {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        /// Allow uploads of code only, and not of templates
        #[arg(long)]
        code_only: bool,
    },
    /// Settle a target, stop managing it, and leave it running
    #[command(after_help = examples(&["forget orders"]))]
    Forget {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Settle every stack and delete the deployer. Your stacks stay
    #[command(after_help = examples(&["uninstall", "uninstall --delete-state"]))]
    Uninstall {
        /// Also delete the drop and state buckets. Stacks that use
        /// code from them can then no longer be rolled back. Asks
        /// first in a terminal
        #[arg(long, verbatim_doc_comment)]
        delete_state: bool,
        /// Continue even if a stack is unsettled or being deployed
        #[arg(long)]
        force: bool,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
    /// Delete a target and all of its resources
    #[command(after_help = examples(&["destroy orders --yes"]))]
    Destroy {
        #[arg(help = TARGET)]
        target: Target,
        /// Confirm the deletion
        #[arg(long)]
        yes: bool,
    },
    /// Set or read the policy, which says how targets are deployed
    #[command(subcommand, after_help = examples(&["config apply policy.yaml", "config show"]))]
    Config(Config),
    /// Print a shell completion script
    #[command(after_help = examples(&[
        "completions bash > ~/.local/share/bash-completion/completions/hotdrop",
        "completions zsh > \"${fpath[1]}/_hotdrop\"",
        "completions fish > ~/.config/fish/completions/hotdrop.fish",
    ]))]
    Completions {
        /// `bash`, `elvish`, `fish`, `powershell` or `zsh`
        #[arg(hide_possible_values = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Install {
    /// The deployer's Lambda package. By default,
    /// the `bootstrap.zip` next to this program
    #[arg(long, value_name = "ZIP", verbatim_doc_comment)]
    pub package: Option<PathBuf>,
    /// Stacks that the deployer may manage.
    /// By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub stacks: Vec<String>,
    /// Functions and layers that the deployer may
    /// hotswap. By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub functions: Vec<String>,
    /// Which of those functions a template may
    /// name as a `Provider`. By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub providers: Vec<String>,
    /// Buckets that code may come from, in
    /// addition to the drop bucket and the CDK's.
    /// By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub buckets: Vec<String>,
    /// Roles, by name or ARN, that the deployer
    /// may pass to Lambda or CloudFormation, in
    /// addition to its own execution role.
    /// By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub pass_roles: Vec<String>,
    /// Policies for the role that CloudFormation
    /// deploys with, by ARN or AWS managed policy
    /// name. By default, AdministratorAccess
    #[arg(long, value_name = "POLICY", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub execution_policies: Vec<String>,
    /// Resource types to hotswap in addition to
    /// functions, such as `AWS::ECS::*`, or
    /// `none`. By default, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = type_pattern)]
    #[arg(verbatim_doc_comment)]
    pub hotswap_types: Vec<String>,
    /// How often to check for missed events and
    /// drift. By default, `rate(5 minutes)`
    #[arg(long, value_name = "EXPRESSION", verbatim_doc_comment)]
    pub schedule: Option<String>,
    /// Memory for the deployer's functions. By
    /// default 1769, or the account's limit if
    /// that is lower
    #[arg(long, value_name = "MB", verbatim_doc_comment)]
    #[arg(value_parser = clap::value_parser!(u32).range(128..=10240))]
    pub memory: Option<u32>,
    /// An SNS topic to notify of failures, pending
    /// approvals and drift. By default, `none`
    #[arg(long, value_name = "ARN", value_parser = topic, verbatim_doc_comment)]
    pub topic: Option<String>,
}

fn topic(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    match text.split(':').collect::<Vec<_>>()[..] {
        ["none"] => Ok(text.to_owned()),
        ["arn", _, "sns", _, _, name] if is_name(name) => Ok(text.to_owned()),
        _ => Err(
            "expected a standard topic's ARN, such as `arn:aws:sns:eu-west-1:123456789012:deploys`, or `none`",
        ),
    }
}

#[derive(Args)]
pub struct Push {
    #[command(flatten)]
    pub project: Project,
    /// Return once the upload is done
    #[arg(long)]
    pub no_wait: bool,
    /// Record where the release came from. Git and
    /// CI variables fill in `commit`, `ref`, `dirty`,
    /// `actor` and `run`
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, verbatim_doc_comment)]
    pub meta: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Watch {
    /// A shell command to run before each push. By
    /// default, a CDK app is synthesized
    #[arg(long, value_name = "COMMAND", verbatim_doc_comment)]
    pub build: Option<String>,
    /// A folder or file that the build reads. By
    /// default, the current folder and the project's
    #[arg(long, value_name = "PATH", verbatim_doc_comment)]
    pub watch: Vec<PathBuf>,
    /// Do not ask before a change set
    #[arg(long)]
    pub yes: bool,
    /// Do not show the functions' logs
    #[arg(long)]
    pub no_logs: bool,
    #[command(flatten)]
    pub push: Push,
}

#[derive(Args)]
pub struct Logs {
    #[arg(help = TARGET)]
    pub target: Target,
    /// One function, by logical id or construct path
    pub id: Option<String>,
    /// How far back to go, such as `90s` or `2h`
    #[arg(long, value_name = "TIME", value_parser = period, default_value = "10m")]
    pub since: Period,
    /// Keep printing new lines, until Ctrl-C or `--timeout`
    #[arg(long, short)]
    pub follow: bool,
}

/// An unset variable of the shell must not replace a working list.
fn list_item(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty; give a name or a pattern, or leave the option out"),
        item => Ok(item.to_owned()),
    }
}

/// A pattern that matches no type would switch hotswaps off without a word.
fn type_pattern(text: &str) -> Result<String, &'static str> {
    let pattern = list_item(text)?;
    let matcher = wildmatch::WildMatch::new(&pattern);
    if pattern == "none" || hotdrop_plan::optional_types().any(|name| matcher.matches(name)) {
        return Ok(pattern);
    }
    Err(
        "it matches no type that can be hotswapped; write `none`, or a CloudFormation type (not a SAM type) such as `AWS::SQS::Queue` or `AWS::ApiGateway::*`",
    )
}

#[derive(Args)]
pub struct Selftest {
    /// A prefix for the test's resource names, if the
    /// installation allows only some names. By default, the
    /// deployer's name
    #[arg(long, value_name = "TEXT", verbatim_doc_comment)]
    pub prefix: Option<String>,
    /// Run no test, and delete what the self-test with this
    /// name left behind
    #[arg(long, value_name = "NAME", verbatim_doc_comment, conflicts_with = "prefix")]
    pub clean_up: Option<String>,
    /// Do not ask for confirmation
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Project {
    /// A template, a `sam build` folder, a `cdk.out`, a `.serverless`
    /// folder, a `function.yaml`, a folder that contains one of
    /// these, or a zip of code
    #[arg(verbatim_doc_comment)]
    pub path: PathBuf,
    /// A stack's name, or `functions/<name>`. For a
    /// `cdk.out`, the one stack to deploy
    #[arg(long, verbatim_doc_comment)]
    pub target: Option<Target>,
    /// Deploy the chosen stacks together as the target
    /// `apps/NAME`: all go live, or none
    #[arg(long, value_name = "NAME", value_parser = app, verbatim_doc_comment)]
    pub app: Option<Target>,
    /// For a zip: the function or layer to update, by
    /// logical id or CDK construct path. Not needed if
    /// the stack has one function
    #[arg(long, value_name = "ID", verbatim_doc_comment)]
    pub function: Option<String>,
    /// For a `cdk.out`: stacks by path or name, such as
    /// `Prod/*`, plus the stacks that they depend on
    #[arg(long, value_name = "PATTERN", conflicts_with = "target", verbatim_doc_comment)]
    pub stack: Vec<String>,
    /// For SAM: the environment in `samconfig.toml` or
    /// `samconfig.yaml`. By default, the one whose
    /// stack name is the target, or `default` if you
    /// give no target
    #[arg(long, value_name = "NAME", verbatim_doc_comment)]
    pub config_env: Option<String>,
    /// For SAM: the file to use instead of `samconfig`
    #[arg(long, value_name = "PATH")]
    pub config_file: Option<PathBuf>,
    /// A parameter's value, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A file of parameters in the AWS CLI's or
    /// CodePipeline's format
    #[arg(long, value_name = "PATH", verbatim_doc_comment)]
    pub parameter_file: Vec<PathBuf>,
    /// A stack tag. Tags given here replace all of the
    /// stack's tags, except those that the project sets
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, verbatim_doc_comment)]
    pub tag: Vec<(String, String)>,
}

impl From<Project> for hotdrop_client::project::Project {
    fn from(given: Project) -> Self {
        Self {
            path: given.path,
            target: given.target,
            function: given.function,
            stacks: given.stack,
            config_env: given.config_env,
            config_file: given.config_file,
            parameters: given.parameter,
            parameter_files: given.parameter_file,
            tags: given.tag,
        }
    }
}

fn app(name: &str) -> Result<Target, &'static str> {
    Target::app(name.strip_prefix("apps/").unwrap_or(name))
        .map_err(|_| "an app's name is a letter, then letters, digits and hyphens")
}

#[derive(Args)]
pub struct Promote {
    /// A stack's name, `functions/<name>` or `apps/<name>`
    pub target: Target,
    /// The target to deploy the live build to
    #[arg(long, value_name = "TARGET")]
    pub to: Target,
    /// The destination's region, if that differs
    #[arg(long, value_name = "REGION")]
    pub to_region: Option<String>,
    /// The AWS profile for the destination's account
    #[arg(long, value_name = "PROFILE")]
    pub to_profile: Option<String>,
    /// The destination's deployer, if its name differs
    #[arg(long, value_name = "NAME")]
    pub to_name: Option<String>,
    /// For an app: rename a member at the destination
    #[arg(long, value_name = "FROM=TO", value_parser = two_targets)]
    pub member: Vec<(Target, Target)>,
    /// Refuse a build that has not been live and free
    /// of drift for this long, such as `2h`
    #[arg(long, value_name = "TIME", value_parser = period, verbatim_doc_comment)]
    pub require_soak: Option<Period>,
    /// A parameter's value at the destination, or
    /// `file://PATH`. The others keep their values
    #[arg(long, value_name = "KEY=VALUE", verbatim_doc_comment)]
    pub parameter: Vec<String>,
    /// Return once the upload is done
    #[arg(long)]
    pub no_wait: bool,
}

fn two_targets(text: &str) -> Result<(Target, Target), String> {
    let (from, to) = text.split_once('=').ok_or("expected FROM=TO")?;
    let parse = |name: &str| name.parse::<Target>().map_err(|error| error.to_string());
    Ok((parse(from)?, parse(to)?))
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("expected KEY=VALUE")
}

#[derive(Args)]
pub struct Diff {
    /// The template that is deployed
    pub old: PathBuf,
    /// The template that would replace it
    pub new: PathBuf,
    /// A parameter for both, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A parameter for the old one, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub old_parameter: Vec<String>,
}

#[derive(Subcommand)]
pub enum Config {
    /// Validate a policy file, and apply it
    #[command(after_help = examples(&["config apply policy.yaml"]))]
    Apply {
        /// The policy, in YAML or JSON
        file: PathBuf,
    },
    /// Print the policy, or the settings that apply to one target
    #[command(after_help = examples(&["config show", "config show orders"]))]
    Show {
        #[arg(help = TARGET_OR_APP)]
        target: Option<Target>,
    },
    /// Print the JSON Schema of one of hotdrop's file formats
    #[command(after_help = examples(&["config schema function > function.schema.json"]))]
    Schema {
        /// `policy`, `release`, `function` or `app`
        #[arg(value_enum, default_value_t, hide_possible_values = true)]
        file: SchemaOf,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum SchemaOf {
    #[default]
    Policy,
    Release,
    Function,
    App,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum OutputsFormat {
    #[default]
    Table,
    Json,
    Env,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum PlanFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AccessRole {
    Viewer,
    Uploader,
    Operator,
    Approver,
}
