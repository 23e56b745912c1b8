//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use hotdrop_protocol::{Target, policy::Period};

const EXAMPLES: &str = "\
Examples:
  hotdrop install                             Put the deployer into your account
  hotdrop push template.yaml --target orders  Deploy a template, by hotswap where that is safe
  hotdrop push cdk.out                        Deploy every stack of a CDK app
  hotdrop status orders                       See what is live
  hotdrop rollback orders                     Go back to the release before";

/// Drop a build in a bucket. It is live in about a second, and CloudFormation catches up behind it.
#[derive(Parser)]
#[command(name = "hotdrop", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The deployer's stack
    #[arg(long, global = true, env = "HOTDROP_NAME", default_value = "hotdrop")]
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
    /// Stop following a deployment after this long. The deployment goes on
    #[arg(long, global = true, value_name = "TIME", value_parser = period)]
    pub timeout: Option<Period>,
}

fn period(text: &str) -> Result<Period, String> {
    Period::try_from(text.to_owned()).map_err(|error| error.to_string())
}

#[derive(Subcommand)]
pub enum Command {
    /// Create, upgrade or repair the deployer's stack
    #[command(
        after_help = "Example:\n  hotdrop install --stacks 'orders-*' --functions 'orders-*'"
    )]
    Install(Install),
    /// Upload a template, a `sam build` folder, a `cdk.out` or a `function.yaml`, and follow the deployment to its end
    #[command(
        after_help = "Example:\n  hotdrop push .aws-sam/build --target orders --parameter Stage=prod"
    )]
    Push {
        #[command(flatten)]
        project: Project,
        /// Return once the upload is done
        #[arg(long)]
        no_wait: bool,
    },
    /// Show what `push` would do, and change nothing
    #[command(after_help = "Example:\n  hotdrop plan cdk.out")]
    Plan(Project),
    /// Show what would be hotswapped between two template files, with no AWS access
    #[command(after_help = "Example:\n  hotdrop diff old.yaml new.yaml --parameter Stage=prod")]
    Diff(Diff),
    /// Show the live release and the newest deployment of a target, or of all
    Status { target: Option<Target> },
    /// List a target's deployments and kept releases
    History { target: Target },
    /// Print a stack's outputs
    #[command(after_help = "Example:\n  hotdrop outputs orders --require Url --format env")]
    Outputs {
        target: Target,
        /// Fail if this output is missing
        #[arg(long, value_name = "KEY")]
        require: Vec<String>,
        /// Look in this stack for what the target lacks
        #[arg(long, value_name = "TARGET")]
        fallback: Option<Target>,
        #[arg(long, value_enum, default_value_t)]
        format: OutputsFormat,
    },
    /// Make an earlier release live again
    #[command(after_help = "Example:\n  hotdrop rollback orders --to 3f2a9c01d7be")]
    Rollback {
        target: Target,
        /// A release that `history` lists. By default, the one that was live before
        #[arg(long, value_name = "RELEASE")]
        to: Option<String>,
    },
    /// Bring CloudFormation's record up to what was hotswapped, now
    Settle { target: Target },
    /// End a code drop's pin, and go back to the code that the template names
    Unpin {
        target: Target,
        /// The function's or layer's logical id
        id: String,
    },
    /// Stop the deployment that is under way, and undo it
    Cancel { target: Target },
    /// Let a deployment go ahead with exactly the plan that `status` shows
    Approve { target: Target, deployment: String },
    /// Refuse a deployment that awaits approval
    Reject { target: Target, deployment: String },
    /// Compare what runs with the live release. Fails where drift is left
    Drift {
        target: Option<Target>,
        /// Restore the live release
        #[arg(long)]
        repair: bool,
    },
    /// Take over a stack or function that exists already
    #[command(after_help = "Example:\n  hotdrop import --tag team=payments --tag team=orders")]
    Import {
        #[arg(required_unless_present = "tag", conflicts_with = "tag")]
        target: Option<Target>,
        /// In place of a target: every stack that has any of these tags
        #[arg(long, value_name = "KEY=VALUE")]
        tag: Vec<String>,
        /// Ship only a function's code, and let another tool go on owning its settings
        #[arg(long, conflicts_with = "tag")]
        code_only: bool,
    },
    /// List the runtimes whose source can be built
    Runtimes,
    /// Check the installation, and say how to mend what is wrong
    Doctor,
    /// Print the IAM policy for an uploader of one target
    #[command(after_help = "Example:\n  hotdrop uploader-policy orders --code-only > policy.json")]
    UploaderPolicy {
        target: Target,
        /// Allow code drops only
        #[arg(long)]
        code_only: bool,
    },
    /// Delete the deployer's stack. What it has deployed stays
    Uninstall {
        /// Delete both buckets too. Stacks that name dropped code can then no longer be rolled back
        #[arg(long)]
        delete_state: bool,
    },
    /// Delete a target and all that it holds
    Destroy {
        target: Target,
        /// Confirm it
        #[arg(long)]
        yes: bool,
    },
    /// Set or read the policy, which says how targets are deployed
    #[command(subcommand)]
    Config(Config),
    /// Print a script that completes this command in a shell
    #[command(
        after_help = "Example:\n  hotdrop completions bash > ~/.local/share/bash-completion/completions/hotdrop"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Install {
    /// The Lambda package. By default, the `bootstrap.zip` beside this command
    #[arg(long, value_name = "ZIP")]
    pub package: Option<PathBuf>,
    /// Stacks that may be managed. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub stacks: Vec<String>,
    /// Functions and layers that may be hotswapped. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub functions: Vec<String>,
    /// Roles, by name or ARN, that may be passed beside the execution role. At first, all
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub pass_roles: Vec<String>,
    /// Policies of the role that CloudFormation uses, by ARN or AWS's name. At first, AdministratorAccess
    #[arg(long, value_name = "POLICY", value_delimiter = ',')]
    pub execution_policies: Vec<String>,
    /// How often lost events and drift are looked for. At first, `rate(5 minutes)`
    #[arg(long, value_name = "EXPRESSION")]
    pub schedule: Option<String>,
}

#[derive(Args)]
pub struct Project {
    /// A template, a `sam build` folder, a `cdk.out` or a `function.yaml`
    pub path: PathBuf,
    /// What to deploy to. For a `cdk.out`, which of its stacks
    #[arg(long)]
    pub target: Option<Target>,
    /// A parameter's value, or `file://PATH` in the AWS CLI's or CodePipeline's format
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A file of parameters in the AWS CLI's or CodePipeline's format
    #[arg(long, value_name = "PATH")]
    pub parameter_file: Vec<PathBuf>,
    /// A tag of the stack. Given once or more, they replace all of its tags
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub tag: Vec<(String, String)>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("expected KEY=VALUE")
}

#[derive(Args)]
pub struct Diff {
    pub old: PathBuf,
    pub new: PathBuf,
    /// A parameter's value on both sides, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
    /// A parameter's value on the old side, or `file://PATH`
    #[arg(long, value_name = "KEY=VALUE")]
    pub old_parameter: Vec<String>,
}

#[derive(Subcommand)]
pub enum Config {
    /// Check a policy file, and put it in force
    #[command(after_help = "Example:\n  hotdrop config apply policy.yaml")]
    Apply { file: PathBuf },
    /// Print the policy, or what it comes to for one target
    Show { target: Option<Target> },
    /// Print the JSON Schema of a file that you write
    Schema {
        #[arg(value_enum, default_value_t)]
        file: SchemaOf,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum SchemaOf {
    #[default]
    Policy,
    Release,
    Function,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum OutputsFormat {
    #[default]
    Table,
    Json,
    /// `KEY=value` lines, quoted for a shell where needed
    Env,
}
