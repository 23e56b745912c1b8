use std::process::Command;

use serde_json::Value;

use super::{Deployer, Stack, deployer::Ran, run};

/// Someone whose only rights are those that `hotdrop access` prints for one role on one target.
pub struct Member<'a> {
    deployer: &'a Deployer,
    name: String,
    key: String,
    secret: String,
}

impl<'a> Stack<'a> {
    pub fn member(&self, role: &str) -> Member<'a> {
        let name = format!("{}-{role}", self.name);
        let (key, secret) =
            self.deployer.cloud.create_user(&name, &self.ok("access", &["--as", role]));
        Member { deployer: self.deployer, name, key, secret }
    }
}

impl Member<'_> {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.deployer.command(arguments);
        command.env("AWS_ACCESS_KEY_ID", &self.key).env("AWS_SECRET_ACCESS_KEY", &self.secret);
        command.env("USER", &self.name);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    /// The `--json` document of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        let ran = self.run(&[arguments, &["--json"]].concat());
        assert_eq!(ran.code, 0, "{}: {arguments:?}\n{}\n{}", self.name, ran.stdout, ran.stderr);
        ran.json()
    }

    /// Runs Python with an `s3` client that has this member's rights.
    pub fn with_s3(&self, script: &str, arguments: &[&str]) -> String {
        let (key, secret) = (&self.key, &self.secret);
        let client = format!(
            "s3 = boto3.client('s3', aws_access_key_id='{key}', aws_secret_access_key='{secret}')"
        );
        self.deployer.cloud.boto3("s3", &format!("{client}\n{script}"), arguments)
    }

    /// How S3's events name this member.
    pub fn principal(&self) -> String {
        let script = "print(iam.get_user(UserName=sys.argv[1])['User']['UserId'], end='')";
        format!("AWS:{}", self.deployer.cloud.boto3("iam", script, &[&self.name]))
    }
}
