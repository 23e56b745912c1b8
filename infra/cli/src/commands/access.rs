//! The least that each role needs to do its job on one target.

use std::collections::BTreeSet;

use hotdrop_client::{Client, Error, Result, app, logs};
use hotdrop_cloud::{Arn, functions::default_log_group};
use hotdrop_protocol::{
    ErrorCode, Target,
    access::{REQUESTS_OUTPUT, RequestKey, Role},
    nudge,
};
use serde_json::{Value, json};

use super::Outcome;
use crate::{args::AccessRole, output::Output};

/// The most characters that a managed policy may have, not counting white space.
const LARGEST_POLICY: usize = 6144;

pub async fn print(
    client: &Client,
    target: &Target,
    role: AccessRole,
    output: &Output,
) -> Result<Outcome> {
    let role = match role {
        AccessRole::Uploader => return uploader(client, target, false, output).await,
        AccessRole::Viewer => Role::Viewer,
        AccessRole::Operator => Role::Operator,
        AccessRole::Approver => Role::Approver,
    };
    if !client.stack.outputs.contains_key(REQUESTS_OUTPUT) {
        return Err(Error::new(
            ErrorCode::NotInstalled,
            "this installation is too old to support access roles",
        )
        .with_hint("`hotdrop install` upgrades it"));
    }
    let policy = Policy { client, place: client.place()? };
    // An app's plan is made of its members' plans.
    let members = match role == Role::Viewer && target.is_app() {
        true => app::listed_members(client, target).await?.unwrap_or_default(),
        false => Vec::new(),
    };
    let any = |target: &Target| RequestKey { target: target.clone(), role, name: "*".to_owned() };
    let keys: Vec<_> = [target].into_iter().chain(&members).map(any).collect();
    let requests: Vec<_> = keys.iter().map(|key| policy.object(&key.request())).collect();
    let answers = keys.iter().map(RequestKey::answer).chain([target.status_key()]);
    let mut statements = vec![
        allow(
            "Ask",
            json!("s3:PutObject"),
            if members.is_empty() { json!(requests[0]) } else { json!(requests) },
        ),
        allow(
            "ReadTheAnswer",
            json!("s3:GetObject"),
            answers.map(|key| policy.object(&key)).collect(),
        ),
        policy.find_the_bucket(),
    ];
    if role == Role::Viewer && !target.is_app() {
        let groups = log_groups(client, target, output).await?;
        let arns: Vec<_> =
            groups.iter().map(|name| policy.arn("logs", &format!("log-group:{name}:*"))).collect();
        statements.extend(
            (!arns.is_empty())
                .then(|| allow("ReadLogs", json!("logs:FilterLogEvents"), json!(arns))),
        );
    }
    Ok(show(statements, output))
}

/// Lists each log group by name, since a pattern for `orders` would cover the functions of
/// `orders-eu` too.
async fn log_groups(client: &Client, target: &Target, output: &Output) -> Result<BTreeSet<String>> {
    match logs::functions_of(client, target).await {
        Ok(functions) => {
            // Whoever writes the template chooses such a name, and could choose another team's group.
            let named =
                functions.iter().filter(|it| it.log_group != default_log_group(&it.function_name));
            for group in named.map(|function| &function.log_group).collect::<BTreeSet<_>>() {
                output.warn(&format!("the template names the log group {group}; check that this viewer should be able to read everything in it"));
            }
            Ok(functions.into_iter().map(|function| function.log_group).collect())
        }
        Err(error) if error.failure.code != ErrorCode::NotFound => Err(error),
        Err(_) if target.is_function() => Ok([default_log_group(target.name())].into()),
        Err(_) => {
            output.warn(&format!("{target} has no release yet, so this policy allows no `logs`; print it again after the first push"));
            Ok(BTreeSet::new())
        }
    }
}

pub async fn uploader(
    client: &Client,
    target: &Target,
    code_only: bool,
    output: &Output,
) -> Result<Outcome> {
    let policy = Policy { client, place: client.place()? };
    let droppable: &[&str] = match (code_only, target) {
        (false, _) => &["*"],
        (true, Target::Stack(_)) => &["code/*", "source/*"],
        (true, Target::Function(_)) => &["code.zip", "source.zip"],
        (true, Target::Deployer) => &["bootstrap.zip"],
        (true, Target::App(_)) => {
            let message = "--code-only is for a stack or a function, because an app is deployed only as a whole release";
            return Err(Error::new(ErrorCode::Usage, message));
        }
    };
    let mut drops: Vec<_> =
        droppable.iter().map(|key| policy.object(&format!("{target}/{key}"))).collect();
    let mut readable = vec![policy.object(&target.status_key())];
    // `push` looks whether an artifact is there before it uploads it.
    let artifacts = |target: &Target| policy.object(&format!("{target}/artifacts/*"));
    if target.is_app() {
        let members =
            app::listed_members(client, target).await?.ok_or_else(|| no_members(target))?;
        drops.extend(members.iter().map(artifacts));
        readable.extend(members.iter().map(artifacts));
    } else if !code_only {
        readable.push(artifacts(target));
    }
    let mut only_a_nudge =
        allow("Nudge", json!("events:PutEvents"), json!(policy.arn("events", "event-bus/default")));
    only_a_nudge["Condition"] = json!({"StringEquals": {
        "events:source": nudge::source(&client.stack.name),
        "events:detail-type": nudge::detail_type(target),
    }});
    let statements = vec![
        allow("Drop", json!(["s3:PutObject", "s3:AbortMultipartUpload"]), json!(drops)),
        allow("Follow", json!("s3:GetObject"), json!(readable)),
        policy.find_the_bucket(),
        only_a_nudge,
    ];
    Ok(show(statements, output))
}

fn no_members(app: &Target) -> Error {
    let message =
        format!("the policy lists no `members` for {app}, so its uploader could deploy nothing");
    let hint = format!(
        "add `- {{match: {app}, members: [<stack>, ...]}}` under `targets`, and run `hotdrop config apply`"
    );
    Error::new(ErrorCode::NotAMember, message).with_hint(hint)
}

struct Policy<'a> {
    client: &'a Client,
    place: Arn<'a>,
}

impl Policy<'_> {
    fn object(&self, key: &str) -> String {
        format!("arn:{}:s3:::{}/{key}", self.place.partition, self.client.drop_bucket)
    }

    fn arn(&self, service: &str, resource: &str) -> String {
        let Arn { partition, region, account, .. } = self.place;
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    }

    fn find_the_bucket(&self) -> Value {
        let deployer = self.arn("cloudformation", &format!("stack/{}/*", self.client.stack.name));
        allow("FindTheBucket", json!("cloudformation:DescribeStacks"), json!(deployer))
    }
}

fn allow(name: &str, action: Value, resource: Value) -> Value {
    json!({"Sid": name, "Effect": "Allow", "Action": action, "Resource": resource})
}

fn show(statements: Vec<Value>, output: &Output) -> Outcome {
    let policy = json!({"Version": "2012-10-17", "Statement": statements});
    if policy.to_string().len() > LARGEST_POLICY {
        output.warn("this is too long for one managed policy; split its resources over several, or name them by a pattern");
    }
    output.document(&policy);
    Outcome::Success
}
