use std::{
    path::PathBuf,
    process::Command,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

use super::{LocalCloud, Stack, built};

/// The Lambda package of the build under test.
pub static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (binary, package) = (built("bootstrap"), built("bootstrap").with_extension("zip"));
    let modified = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if modified(&package) < modified(&binary) {
        let mut file = tempfile::NamedTempFile::new_in(binary.parent().unwrap()).unwrap();
        hotdrop_archive::zip_path(&binary, &mut file).unwrap();
        file.persist(&package).unwrap();
    }
    package
});

/// `STOCK=1` leaves out the launcher's mends, to see what the product needs of them.
static SHARED: LazyLock<Deployer> = LazyLock::new(|| {
    Deployer::on_own_cloud(if std::env::var_os("STOCK").is_some() { &["--stock"] } else { &[] })
});

/// A local cloud with hotdrop installed, its handlers under their own roles and IAM enforced.
pub struct Deployer {
    pub cloud: LocalCloud,
    pub outputs: Value,
    policy: Mutex<Vec<Value>>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON: {}\n{}", self.stdout, self.stderr))
    }
}

impl Deployer {
    /// For tests that keep to their own targets.
    pub fn shared() -> &'static Self {
        &SHARED
    }

    /// For tests that fire the schedule, or count on having the account to themselves.
    pub fn on_own_cloud(cloud_options: &[&str]) -> Self {
        Self::install(LocalCloud::start(cloud_options), &["--schedule", "rate(1 day)"])
    }

    pub fn install(cloud: LocalCloud, options: &[&str]) -> Self {
        let mut deployer = Self { cloud, outputs: Value::Null, policy: Mutex::default() };
        let install = [&["install", "--package", PACKAGE.to_str().unwrap()], options].concat();
        deployer.outputs = deployer.ok(&install)["outputs"].take();
        deployer
    }

    pub fn output(&self, name: &str) -> &str {
        self.outputs[name].as_str().unwrap()
    }

    /// A stack that settles only when it is asked to, so that no settle comes unforeseen.
    pub fn stack(&self, name: &str) -> Stack<'_> {
        let stack =
            Stack { deployer: self, name: name.to_owned(), target: format!("stacks/{name}") };
        stack.set_policy(json!({"settle_after": "never"}));
        stack
    }

    pub fn app(&self, name: &str) -> Stack<'_> {
        Stack { deployer: self, name: name.to_owned(), target: format!("apps/{name}") }
    }

    /// The deployer as a target. Its functions' ids are `upload`, `wake` and so on.
    pub fn itself(&self) -> Stack<'_> {
        let own = Stack { deployer: self, name: "hotdrop".to_owned(), target: "self".to_owned() };
        own.set_policy(json!({"settle_after": "never"}));
        own
    }

    /// A standalone function, which the empty id names. Its role exists.
    pub fn function(&self, name: &str) -> Stack<'_> {
        self.cloud.create_role("app");
        Stack { deployer: self, name: name.to_owned(), target: format!("functions/{name}") }
    }

    pub fn add_policy_entry(&self, entry: Value) {
        let mut entries = self.policy.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        entries.push(entry);
        let answer = self.ask(&json!({"command": "config apply", "policy": {"targets": *entries}}));
        assert_eq!(answer.get("error"), None);
    }

    /// Invokes the deployer by hand.
    pub fn ask(&self, command: &Value) -> Value {
        self.cloud.invoke(self.output("InvokeFunction"), command).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(built("hotdrop"));
        command
            .env_clear()
            .envs(self.cloud.environment())
            .args(["--timeout", "90s"])
            .args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    /// The `--json` document of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        self.with_exit_code(0, arguments)
    }

    /// The `--json` document of a command that must fail.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> Value {
        self.with_exit_code(1, arguments)
    }

    #[track_caller]
    fn with_exit_code(&self, code: i32, arguments: &[&str]) -> Value {
        let ran = self.run(&[arguments, &["--json"]].concat());
        assert_eq!(ran.code, code, "hotdrop {arguments:?}\n{}\n{}", ran.stdout, ran.stderr);
        ran.json()
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}
