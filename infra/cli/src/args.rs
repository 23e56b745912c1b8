//! The command line. Help is not wrapped, so its lines are broken here to fit 80 columns.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use hotdrop_client::Settings;
use hotdrop_protocol::{DeploymentId, ReleaseId, ResourcePath, Target, policy::Period};

const OVERVIEW: &str = "\
A target is `stacks/<name>`, `functions/<name>`, `apps/<name>`, or `self` for
the deployer. Any other bare name is a stack's.

Examples:
  hotdrop install                        Put the deployer into your account
  hotdrop push app.yaml --target orders  Deploy, by hotswap where that is safe
  hotdrop push . --config-env prod       Deploy a SAM project to production
  hotdrop push cdk.out                   Deploy every stack of a CDK app
  hotdrop push .serverless               Deploy what `serverless package` wrote
  hotdrop status orders                  See what is live
  hotdrop rollback orders                Go back to the release before";

const ROLLBACK: &str = "\
A rollback supersedes older queued drops, and a deployment that can still be
stopped. Without `--to`, it goes to the last release that differs in what runs.
During a deployment that has begun to change things, it goes to the release
before that deployment.";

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
    /// The deployer's stack; HOTDROP_NAME sets it
    /// too
    #[arg(long, global = true, verbatim_doc_comment, default_value = "hotdrop")]
    #[arg(env = "HOTDROP_NAME", hide_env = true)]
    pub name: String,
    /// The AWS region, as for the AWS CLI
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile, as for the AWS CLI
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Stop following a deployment after this long, such as
    /// `5m`. The deployment goes on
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
    #[command(after_help = examples(&[
        "install",
        "install --stacks 'orders-*' --functions 'orders-*'",
    ]))]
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
    /// Plan between two template files, with no AWS access
    #[command(after_help = examples(&["diff old.yaml new.yaml --parameter Stage=prod"]))]
    Diff(Diff),
    /// Show the live release and the newest deployment
    #[command(after_help = examples(&["status", "status functions/thumbnails"]))]
    Status {
        /// A stack's name, `functions/<name>` or `apps/<name>`. By default, all
        target: Option<Target>,
        /// In a terminal too, list every resource in full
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
        /// Look in this stack for what the target lacks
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
        /// Go to this release, which `history` lists
        #[arg(long, value_name = "RELEASE")]
        to: Option<ReleaseId>,
        /// Show the plan of that rollback, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Hold a target's drops until `unfreeze`. Rollbacks still run
    #[command(after_help = examples(&["freeze orders --reason incident-142"]))]
    Freeze {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        /// Why, for whoever pushes meanwhile
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// End a freeze, and deploy the drops that it has held
    #[command(after_help = examples(&["unfreeze orders"]))]
    Unfreeze {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Bring CloudFormation's record up to what was hotswapped, now
    #[command(after_help = examples(&["settle orders"]))]
    Settle {
        /// A stack's name
        target: Target,
    },
    /// End a code drop's pin, and go back to the template's code
    #[command(after_help = examples(&["unpin orders Api"]))]
    Unpin {
        /// A stack's name
        target: Target,
        /// The function's or layer's logical id
        id: ResourcePath,
    },
    /// Undo the deployment under way, and withdraw queued drops
    #[command(after_help = examples(&["cancel orders"]))]
    Cancel {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Let a deployment go ahead with the plan that `status` shows
    #[command(after_help = examples(&["approve orders d7-3fa9"]))]
    Approve {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        #[arg(help = DEPLOYMENT)]
        deployment: DeploymentId,
        /// For an app: only if it still awaits this plan
        #[arg(long, value_name = "ID")]
        plan: Option<String>,
    },
    /// Refuse a deployment that awaits approval
    #[command(after_help = examples(&["reject orders d7-3fa9"]))]
    Reject {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
        #[arg(help = DEPLOYMENT)]
        deployment: DeploymentId,
    },
    /// Compare what runs with the live release, and fail on drift
    #[command(after_help = examples(&["drift", "drift orders --repair"]))]
    Drift {
        /// A stack's name, or `functions/<name>`. By default, all targets
        target: Option<Target>,
        /// Restore the live release
        #[arg(long)]
        repair: bool,
    },
    /// Take over a stack or function that exists already
    #[command(after_help = examples(&[
        "import orders",
        "import functions/thumbnails --code-only",
        "import --tag team=payments --tag team=orders",
    ]))]
    Import {
        #[arg(help = TARGET, required_unless_present = "tag", conflicts_with = "tag")]
        target: Option<Target>,
        /// In place of a target: each stack with any of these tags
        #[arg(long, value_name = "KEY=VALUE")]
        tag: Vec<String>,
        /// Ship only a function's code, and leave its settings to
        /// another tool
        #[arg(long, conflicts_with = "tag", verbatim_doc_comment)]
        code_only: bool,
    },
    /// List the runtimes whose source can be built
    #[command(after_help = examples(&["runtimes"]))]
    Runtimes,
    /// Check the installation, and suggest fixes
    #[command(after_help = examples(&["doctor"]))]
    Doctor,
    /// Prove the installation with a throwaway stack in your account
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
        /// Allow code drops only
        #[arg(long)]
        code_only: bool,
    },
    /// Settle a target, stop managing it, and leave it running
    #[command(after_help = examples(&["forget orders"]))]
    Forget {
        #[arg(help = TARGET_OR_APP)]
        target: Target,
    },
    /// Settle every stack, and delete the deployer. The stacks stay
    #[command(after_help = examples(&["uninstall", "uninstall --delete-state"]))]
    Uninstall {
        /// Delete both buckets too. Stacks that name dropped code can
        /// then no longer be rolled back. Asks first in a terminal
        #[arg(long, verbatim_doc_comment)]
        delete_state: bool,
        /// Go on even if a stack is unsettled, or is being deployed
        #[arg(long)]
        force: bool,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Delete a target and all that it holds
    #[command(after_help = examples(&["destroy orders --yes"]))]
    Destroy {
        #[arg(help = TARGET)]
        target: Target,
        /// Confirm it
        #[arg(long)]
        yes: bool,
    },
    /// Set or read the policy, which says how targets are deployed
    #[command(subcommand, after_help = examples(&["config apply policy.yaml", "config show"]))]
    Config(Config),
    /// Print a script that completes this command in a shell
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
    /// The Lambda package. By default, the
    /// `bootstrap.zip` beside this command
    #[arg(long, value_name = "ZIP", verbatim_doc_comment)]
    pub package: Option<PathBuf>,
    /// Stacks that may be managed, with commas
    /// between them. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub stacks: Vec<String>,
    /// Functions and layers that may be
    /// hotswapped. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub functions: Vec<String>,
    /// Those of the functions that a template may
    /// name as a `Provider`. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub providers: Vec<String>,
    /// Buckets that a drop may take code from,
    /// beside the drop bucket and the CDK's. At
    /// first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub buckets: Vec<String>,
    /// Roles, by name or ARN, that may be passed
    /// beside the execution role. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub pass_roles: Vec<String>,
    /// Policies of the role that CloudFormation
    /// uses, by ARN or AWS's name. At first,
    /// AdministratorAccess
    #[arg(long, value_name = "POLICY", value_delimiter = ',', value_parser = list_item)]
    #[arg(verbatim_doc_comment)]
    pub execution_policies: Vec<String>,
    /// Resource types that may be hotswapped
    /// beside functions, such as `AWS::ECS::*`,
    /// or `none`. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = type_pattern)]
    #[arg(verbatim_doc_comment)]
    pub hotswap_types: Vec<String>,
    /// How often lost events and drift are looked
    /// for. At first, `rate(5 minutes)`
    #[arg(long, value_name = "EXPRESSION", verbatim_doc_comment)]
    pub schedule: Option<String>,
    /// The handlers' memory. At first 1769, or the
    /// most that the account allows
    #[arg(long, value_name = "MB", verbatim_doc_comment)]
    #[arg(value_parser = clap::value_parser!(u32).range(128..=10240))]
    pub memory: Option<u32>,
    /// An SNS topic for failures, waits for
    /// approval and drift. At first, `none`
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
    /// Go on printing new lines, until Ctrl-C or `--timeout`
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
        "it matches no type that can be hotswapped; write a plain one such as `AWS::SQS::Queue` or `AWS::ApiGateway::*`, not SAM's, or `none`",
    )
}

#[derive(Args)]
pub struct Selftest {
    /// What its names start with, for an
    /// installation that allows only some. By
    /// default, the deployer's name
    #[arg(long, value_name = "TEXT", verbatim_doc_comment)]
    pub prefix: Option<String>,
    /// Only delete what the self-test of this
    /// name has left
    #[arg(long, value_name = "NAME", verbatim_doc_comment, conflicts_with = "prefix")]
    pub clean_up: Option<String>,
    /// Do not ask first
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Project {
    /// A template, a `sam build` folder, a `cdk.out`, a `.serverless`
    /// folder, a `function.yaml`, the folder that holds one, or a zip
    #[arg(verbatim_doc_comment)]
    pub path: PathBuf,
    /// A stack's name, or `functions/<name>`. For a
    /// `cdk.out`, which of its stacks
    #[arg(long, verbatim_doc_comment)]
    pub target: Option<Target>,
    /// Take the chosen stacks as one release, of the
    /// target `apps/NAME`: all go live, or none
    #[arg(long, value_name = "NAME", value_parser = app, verbatim_doc_comment)]
    pub app: Option<Target>,
    /// For a zip: the function or layer that gets it,
    /// by logical id or construct path. Not needed if
    /// the stack has one function
    #[arg(long, value_name = "ID", verbatim_doc_comment)]
    pub function: Option<String>,
    /// For a `cdk.out`: stacks by path or name, such as
    /// `Prod/*`, with those that they depend on
    #[arg(long, value_name = "PATTERN", conflicts_with = "target", verbatim_doc_comment)]
    pub stack: Vec<String>,
    /// For SAM: the environment of `samconfig.toml` or
    /// `samconfig.yaml`. By default, the one with the
    /// target's stack name, or with no target `default`
    #[arg(long, value_name = "NAME", verbatim_doc_comment)]
    pub config_env: Option<String>,
    /// For SAM: another file in place of `samconfig`
    #[arg(long, value_name = "PATH")]
    pub config_file: Option<PathBuf>,
    /// A parameter's value, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A file of parameters in the AWS CLI's or
    /// CodePipeline's format
    #[arg(long, value_name = "PATH", verbatim_doc_comment)]
    pub parameter_file: Vec<PathBuf>,
    /// A tag of the stack. Given once or more, they
    /// replace all of its tags but the project's own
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
    /// The target that gets its live build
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
    /// For an app: a member's name at the destination
    #[arg(long, value_name = "FROM=TO", value_parser = two_targets)]
    pub member: Vec<(Target, Target)>,
    /// Refuse a build that has not been live and free
    /// of drift for this long, such as `2h`
    #[arg(long, value_name = "TIME", value_parser = period, verbatim_doc_comment)]
    pub require_soak: Option<Period>,
    /// A value for the destination, or `file://PATH`.
    /// Its other parameters keep their values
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
    /// The template that would follow it
    pub new: PathBuf,
    /// A value on both sides, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A value on the old side, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub old_parameter: Vec<String>,
}

#[derive(Subcommand)]
pub enum Config {
    /// Check a policy file, and put it in force
    #[command(after_help = examples(&["config apply policy.yaml"]))]
    Apply {
        /// The policy, in YAML or JSON
        file: PathBuf,
    },
    /// Print the policy, or what it comes to for one target
    #[command(after_help = examples(&["config show", "config show orders"]))]
    Show {
        #[arg(help = TARGET_OR_APP)]
        target: Option<Target>,
    },
    /// Print the JSON Schema of a file that you write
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
