use aws_sdk_cloudformation::types::{Capability, Tag};
use hotdrop_cloud::{
    functions::{Function, Functions, Routing},
    objects::{Condition, Objects},
    stacks::Stacks,
};
use hotdrop_protocol::{release::ObjectRef, report::State};
use serde_json::{Value, json};

use super::{Call, Deployer, block_on, eventually, template, until};

/// One target, as an uploader and as a caller of its functions see it.
pub struct Stack<'a> {
    pub deployer: &'a Deployer,
    pub name: String,
    /// `stacks/<name>`, or `functions/<name>`.
    pub target: String,
}

/// An upload, whose deployment can be waited for.
pub struct Dropped<'a> {
    stack: &'a Stack<'a>,
    pub version: String,
}

impl<'a> Stack<'a> {
    pub fn set_policy(&self, mut settings: Value) {
        settings["match"] = self.target.clone().into();
        self.deployer.add_policy_entry(settings);
    }

    /// Has a function probed, so that a `broken` or `wrong` build fails.
    pub fn probe(&self, id: &str) {
        self.set_policy(json!({"probes": {id: {"expect": {"ok": true}}}}));
    }

    pub fn bucket(&self) -> &str {
        self.deployer.output("DropBucket")
    }

    pub fn upload(&'a self, key: &str, body: impl Into<Vec<u8>>) -> Dropped<'a> {
        let key = format!("{}/{key}", self.target);
        let put =
            self.deployer.cloud.aws.put(self.bucket(), &key, body.into().into(), Condition::Always);
        Dropped { stack: self, version: block_on(put).unwrap().version.unwrap() }
    }

    pub fn upload_as_hotswap_only(&'a self, key: &str, text: impl ToString) -> Dropped<'a> {
        let put = self.deployer.cloud.aws.s3().put_object().bucket(self.bucket());
        let put = put.key(format!("{}/{key}", self.target)).metadata("hotswap-only", "1");
        let put = put.body(text.to_string().into_bytes().into()).send();
        Dropped { stack: self, version: block_on(put).unwrap().version_id.unwrap() }
    }

    pub fn drop_template(&'a self, template: &Value) -> Dropped<'a> {
        self.upload("template.json", format!("{template:#}"))
    }

    pub fn drop_code(&'a self, id: &str, build: &str) -> Dropped<'a> {
        self.upload(&format!("code/{id}.zip"), template::package(build))
    }

    /// Uploads a build under `artifacts/`, and answers the `Code` that names it.
    pub fn code(&self, build: &str) -> Value {
        let key = format!("artifacts/{build}.zip");
        self.upload(&key, template::package(build));
        json!({"S3Bucket": self.bucket(), "S3Key": format!("{}/{key}", self.target)})
    }

    /// Uploads a nested stack's template as `artifacts/child.json`.
    pub fn upload_child(&'a self, template: &Value) -> Dropped<'a> {
        self.upload("artifacts/child.json", format!("{template:#}"))
    }

    /// The resource for the nested stack that [`Self::upload_child`] has uploaded.
    pub fn child(&self) -> Value {
        let url = format!(
            "https://s3.us-east-1.amazonaws.com/{}/{}/artifacts/child.json",
            self.bucket(),
            self.target
        );
        json!({"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}})
    }

    /// A template in which each function runs this build behind its alias `live`.
    pub fn app(&self, functions: &[&str], build: &str) -> Value {
        template::aliased(functions, &self.code(build), build)
    }

    /// Creates the stack by an upload.
    #[track_caller]
    pub fn create(&self, template: &Value) {
        self.drop_template(template).succeeds_by("change_set");
    }

    /// `status/<target>.json`, or null.
    pub fn status(&self) -> Value {
        let key = format!("status/{}.json", self.target);
        let object = ObjectRef { bucket: self.bucket().to_owned(), key, version: None };
        let found = block_on(Objects::get(&self.deployer.cloud.aws, &object, u64::MAX)).unwrap();
        found.map_or(Value::Null, |found| serde_json::from_slice(&found.body).unwrap())
    }

    #[track_caller]
    pub fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&holds).ok_or_else(|| self.diagnosis()))
    }

    fn diagnosis(&self) -> String {
        let logs = self.deployer.cloud.logs();
        let target = format!("{}\"", self.target);
        let ours: Vec<_> =
            logs.iter().filter(|line| line.contains(&target)).rev().take(8).collect();
        format!("{}\nwith the last log lines {ours:#?}", self.status())
    }

    /// The physical name that [`template::function`] gives.
    pub fn function_name(&self, id: &str) -> String {
        // A standalone function has the target's own name.
        if id.is_empty() && self.target.starts_with("functions/") {
            self.name.clone()
        } else {
            format!("{}-{id}", self.name)
        }
    }

    fn qualified(&self, id: &str) -> String {
        let (id, qualifier) = id.split_at(id.find(':').unwrap_or(id.len()));
        format!("{}{qualifier}", self.function_name(id))
    }

    /// What a function answers, by `Api` or `Api:live`.
    #[track_caller]
    pub fn call(&self, id: &str) -> Value {
        self.deployer.cloud.invoke(&self.qualified(id), &json!({})).unwrap()
    }

    /// The build that a function's alias serves.
    #[track_caller]
    pub fn serves(&self, id: &str) -> Value {
        self.call(&format!("{id}:live"))["build"].take()
    }

    pub fn function(&self, id: &str) -> Function {
        let (id, qualifier) =
            id.split_once(':').map_or((id, None), |(id, qualifier)| (id, Some(qualifier)));
        block_on(Functions::get(&self.deployer.cloud.aws, &self.function_name(id), qualifier))
            .unwrap()
            .unwrap()
    }

    pub fn versions(&self, id: &str) -> Vec<String> {
        let request = self
            .deployer
            .cloud
            .aws
            .lambda()
            .list_versions_by_function()
            .function_name(self.function_name(id));
        let listed = block_on(request.send()).unwrap();
        listed
            .versions()
            .iter()
            .filter_map(|v| v.version())
            .filter(|v| *v != "$LATEST")
            .map(Into::into)
            .collect()
    }

    /// Changes a function as a person in the console would.
    pub fn edit_code(&self, id: &str, build: &str) {
        let request = self
            .deployer
            .cloud
            .aws
            .lambda()
            .update_function_code()
            .function_name(self.function_name(id));
        block_on(request.zip_file(template::package(build).into()).send()).unwrap();
        self.await_update(id);
    }

    pub fn edit_variables(&self, id: &str, variables: &[(&str, &str)]) {
        let variables =
            variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
        let environment =
            aws_sdk_lambda::types::Environment::builder().set_variables(Some(variables.collect()));
        let request = self.deployer.cloud.aws.lambda().update_function_configuration();
        block_on(
            request.function_name(self.function_name(id)).environment(environment.build()).send(),
        )
        .unwrap();
        self.await_update(id);
    }

    /// Publishes `$LATEST` as another tool would, and answers the version's number.
    pub fn publish(&self, id: &str) -> String {
        let request = self.deployer.cloud.aws.lambda().publish_version();
        block_on(request.function_name(self.function_name(id)).send()).unwrap().version.unwrap()
    }

    /// Points the alias `live` at a version, as a person or another tool would.
    pub fn move_alias(&self, id: &str, version: &str) {
        let (aws, name) = (&self.deployer.cloud.aws, self.function_name(id));
        block_on(aws.update_alias(&name, "live", &Routing::all_to(version), "")).unwrap();
    }

    fn await_update(&self, id: &str) {
        until("the update", || self.function(id).update_status.as_deref() == Some("Successful"));
    }

    pub fn describe(&self) -> Option<hotdrop_cloud::stacks::Stack> {
        block_on(self.deployer.cloud.aws.describe(&self.name)).unwrap()
    }

    /// The template that CloudFormation has on record.
    pub fn recorded_template(&self) -> String {
        block_on(self.deployer.cloud.aws.template(&self.name)).unwrap().expose().to_owned()
    }

    pub fn has_resource(&self, id: &str) -> bool {
        let resources = block_on(self.deployer.cloud.aws.resources(&self.name)).unwrap();
        resources
            .iter()
            .any(|resource| resource.logical_id == id && resource.status != "DELETE_COMPLETE")
    }

    pub fn physical_id(&self, id: &str) -> String {
        let resources = block_on(self.deployer.cloud.aws.resources(&self.name)).unwrap();
        resources
            .into_iter()
            .find(|resource| resource.logical_id == id)
            .unwrap()
            .physical_id
            .unwrap()
    }

    /// The reasons that the stack's events give for failures.
    pub fn failures(&self) -> Vec<String> {
        let events = block_on(self.deployer.cloud.aws.events(&self.name, None)).unwrap();
        let failed = events.into_iter().filter(|event| event.status.ends_with("_FAILED"));
        failed.filter_map(|event| event.reason).collect()
    }

    pub fn change_sets(&self) -> usize {
        let listed = self
            .deployer
            .cloud
            .aws
            .cloudformation()
            .list_change_sets()
            .stack_name(&self.name)
            .send();
        block_on(listed).unwrap().summaries().len()
    }

    /// Creates or updates the stack as another tool would, and answers the status that it ends in.
    pub fn deploy_elsewhere(&self, template: &Value, tags: &[(&str, &str)]) -> String {
        let before = self.describe().map(|stack| stack.stamp);
        let tags = Some(
            tags.iter()
                .map(|(key, value)| Tag::builder().key(*key).value(*value).build())
                .collect(),
        );
        let (client, body) = (self.deployer.cloud.aws.cloudformation(), template.to_string());
        let allowed = Some(vec![Capability::CapabilityNamedIam, Capability::CapabilityAutoExpand]);
        if before.is_some() {
            let request = client.update_stack().stack_name(&self.name).template_body(body);
            block_on(request.set_tags(tags).set_capabilities(allowed).send()).unwrap();
        } else {
            let request = client.create_stack().stack_name(&self.name).template_body(body);
            block_on(request.set_tags(tags).set_capabilities(allowed).send()).unwrap();
        }
        eventually("the stack", || match self.describe() {
            Some(stack)
                if Some(&stack.stamp) != before.as_ref()
                    && !stack.status.ends_with("_IN_PROGRESS") =>
            {
                Ok(stack.status)
            }
            other => Err(format!("{other:?}")),
        })
    }

    /// `hotdrop <command> <this target> <rest>`, which must succeed.
    #[track_caller]
    pub fn ok(&self, command: &str, rest: &[&str]) -> Value {
        self.deployer.ok(&[&[command, &self.target], rest].concat())
    }

    #[track_caller]
    pub fn fails(&self, command: &str, rest: &[&str]) -> Value {
        self.deployer.fails(&[&[command, &self.target], rest].concat())
    }

    /// Waits until the deployer has done all that it has to do for this target, its clean-up too.
    #[track_caller]
    pub fn await_rest(&self) {
        // A drift check takes the target's lease, and does any outstanding work first.
        eventually("the deployer to rest", || {
            let answer = self.deployer.run(&["drift", &self.target, "--json"]).json();
            if answer["error"].is_null() { Ok(()) } else { Err(answer.to_string()) }
        });
    }

    /// A fault in the deployer's calls on this stack (for an empty `id`), or on one of its functions.
    pub fn fault(&self, operation: &str, id: &str, times: Option<u32>, effect: Value) -> String {
        let resource = if id.is_empty() { self.name.clone() } else { self.function_name(id) };
        let matches = json!({"operation": operation, "resource": resource, "caller": "hotdrop-*"});
        self.deployer.cloud.add_fault(json!({"match": matches, "times": times, "effect": effect}))
    }

    /// A fault in the delivery of this stack's `s3` or `stack` events.
    pub fn event_fault(&self, source: &str, times: Option<u32>, effect: Value) -> String {
        let resource =
            if source == "s3" { format!("*/stacks/{}/*", self.name) } else { self.name.clone() };
        let matches = json!({"service": "event", "operation": source, "resource": resource});
        self.deployer.cloud.add_fault(json!({"match": matches, "times": times, "effect": effect}))
    }

    /// The deployer's calls on this stack and its functions.
    pub fn calls_since(&self, mark: u64) -> Vec<Call> {
        let is_function = |resource: &str| {
            resource
                .strip_prefix(&self.function_name(""))
                .is_some_and(|id| id.starts_with(char::is_uppercase))
        };
        let mut calls = self.deployer.cloud.calls_since(mark);
        calls.retain(|call| {
            call.caller.is_some()
                && call.resource.as_deref().is_some_and(|r| r == self.name || is_function(r))
        });
        calls
    }

    /// The operations among those that change something.
    pub fn writes_since(&self, mark: u64) -> Vec<String> {
        let writes =
            self.calls_since(mark).into_iter().filter(|call| !call.is_read() && call.status < 300);
        writes.map(|call| call.operation).collect()
    }
}

impl Dropped<'_> {
    /// Its deployment, once that is in a state that `accepts` takes.
    #[track_caller]
    fn deployment_when(&self, what: &str, accepts: impl Fn(State) -> bool) -> Value {
        let find = |status: &Value| {
            let carries_it = |report: &&Value| {
                report["drops"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|drop| drop["version_id"] == self.version)
            };
            let report = status["recent"].as_array()?.iter().find(carries_it)?;
            accepts(serde_json::from_value(report["state"].clone()).unwrap())
                .then(|| report.clone())
        };
        find(&self.stack.status_when(what, |status| find(status).is_some())).unwrap()
    }

    #[track_caller]
    pub fn reaches(&self, state: State) -> Value {
        let report = self.deployment_when(&state.to_string(), |now| now == state || now.is_final());
        assert_eq!(report["state"], json!(state), "{report:#}");
        report
    }

    /// Its deployment, once that has ended or waits for approval.
    #[track_caller]
    pub fn comes_to_rest(&self) -> Value {
        self.deployment_when("it to end or wait", |now| {
            now == State::AwaitingApproval || now.is_final()
        })
    }

    /// Runs `approve` or `reject` for its waiting deployment, and answers that once it has ended.
    #[track_caller]
    pub fn decide(&self, command: &str) -> Value {
        let waiting = self.reaches(State::AwaitingApproval);
        let id = waiting["deployment"].as_str().unwrap();
        let answer = self.stack.deployer.run(&[command, &self.stack.target, id, "--json"]).json();
        assert_eq!(answer["acted_on"], id, "{answer:#}");
        self.deployment_when("its end", State::is_final)
    }

    #[track_caller]
    pub fn succeeds_by(&self, route: &str) -> Value {
        let report = self.reaches(State::Succeeded);
        assert_eq!(report["route"], route, "{report:#}");
        report
    }

    /// Answers the error's message.
    #[track_caller]
    pub fn ends(&self, state: State, code: &str) -> String {
        let report = self.reaches(state);
        assert_eq!(report["error"]["code"], code, "{report:#}");
        report["error"]["message"].as_str().unwrap().to_owned()
    }
}
