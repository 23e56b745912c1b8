//! Runs the build: the user's command, or a CDK app's synthesis.

use std::{
    io::{Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
};

use hotdrop_client::{Client, Error, Result, Settings, project::read_text};
use hotdrop_protocol::ErrorCode;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::process::Command;

/// How much of a failed build's output is shown.
const LAST_LINES: usize = 40;

/// The context that `cdk synth` gives every app. Without it the templates would differ.
const CONTEXT_OF_THE_CLI: [&str; 3] =
    ["aws:cdk:enable-path-metadata", "aws:cdk:enable-asset-metadata", "aws:cdk:version-reporting"];

pub enum Build {
    Command(String),
    /// `cdk synth`. The CDK's command is preferred, because only that can look up context.
    CdkSynth {
        app: PathBuf,
        cdk: PathBuf,
    },
    /// The `app` of `cdk.json`, for a machine without that command.
    CdkApp {
        app: PathBuf,
        account: String,
        region: String,
    },
}

#[derive(Deserialize)]
struct CdkJson {
    app: String,
    build: Option<String>,
    #[serde(default)]
    context: Map<String, Value>,
}

impl Build {
    pub async fn of_cdk_app(
        app: &Path,
        connect: impl Future<Output = Result<Client>>,
    ) -> Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let own = app.ancestors().map(|folder| folder.join("node_modules/.bin"));
        let mut found = own.chain(std::env::split_paths(&path)).map(|folder| folder.join("cdk"));
        let app = app.to_owned();
        if let Some(cdk) = found.find(|cdk| cdk.is_absolute() && cdk.is_file()) {
            return Ok(Self::CdkSynth { app, cdk });
        }
        let client = connect.await?;
        let (account, region) = (client.place()?.account.to_owned(), client.region().to_owned());
        Ok(Self::CdkApp { app, account, region })
    }

    pub fn name(&self) -> String {
        match self {
            Self::Command(command) => format!("`{command}`"),
            Self::CdkSynth { .. } => "`cdk synth`".to_owned(),
            Self::CdkApp { .. } => "the app in cdk.json".to_owned(),
        }
    }

    pub async fn run(&self, settings: &Settings) -> Result<()> {
        let failed = |message: String| {
            Error::new(ErrorCode::BuildFailed, message).with_hint("fix it, and save again")
        };
        let mut command = self.command(settings)?;
        // A file keeps both streams in order, and a daemon that the build starts cannot hold it open.
        let ran = async {
            let mut log = tempfile::tempfile()?;
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
            let status = command.kill_on_drop(true).status().await?;
            let mut printed = Vec::new();
            log.rewind()?;
            log.read_to_end(&mut printed)?;
            std::io::Result::Ok((status, printed))
        };
        let name = self.name();
        let (status, printed) =
            ran.await.map_err(|error| failed(format!("cannot run {name}: {error}")))?;
        if status.success() {
            return Ok(());
        }
        let printed = String::from_utf8_lossy(&printed);
        let printed = console::strip_ansi_codes(&printed).replace('\t', " ");
        let lines: Vec<_> = printed.lines().filter(|line| !line.trim().is_empty()).collect();
        let end = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        Err(failed(format!("{name} failed ({status})\n{end}").trim_end().to_owned()))
    }

    fn command(&self, settings: &Settings) -> Result<Command> {
        match self {
            Self::Command(line) => Ok(shell(line)),
            Self::CdkSynth { app, cdk } => {
                let mut command = Command::new(cdk);
                command.current_dir(app).args(["synth", "--quiet", "--output", "cdk.out"]);
                command.args(settings.profile.iter().map(|name| format!("--profile={name}")));
                command.envs(settings.region.iter().map(|region| ("AWS_REGION", region)));
                Ok(command)
            }
            Self::CdkApp { app, account, region } => {
                let CdkJson { app: line, build, context: own } = read_json(&app.join("cdk.json"))?;
                let looked_up = Some(app.join("cdk.context.json")).filter(|file| file.exists());
                let mut context: Map<_, _> =
                    looked_up.map(|file| read_json(&file)).transpose()?.unwrap_or_default();
                context.extend(own);
                context.extend(CONTEXT_OF_THE_CLI.map(|key| (key.to_owned(), true.into())));
                let mut command =
                    shell(&build.map_or(line.clone(), |it| format!("({it}) && {line}")));
                command.current_dir(app).envs([
                    ("CDK_OUTDIR", "cdk.out"),
                    ("CDK_CONTEXT_JSON", &Value::Object(context).to_string()),
                    ("CDK_DEFAULT_ACCOUNT", account),
                    ("CDK_DEFAULT_REGION", region),
                ]);
                Ok(command)
            }
        }
    }
}

fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let file = read_text(path, ErrorCode::InvalidProject)?;
    serde_json::from_str(file.text.expose()).map_err(|error| {
        Error::new(ErrorCode::InvalidProject, format!("{}: {error}", file.name))
            .with_hint("fix the file, or give the command that synthesizes the app as `--build`")
    })
}
