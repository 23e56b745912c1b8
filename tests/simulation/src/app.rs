//! The app that every run deploys: two aliased functions, in a template shaped like the CDK's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::{
    DROP_BUCKET,
    build::Build,
    cloudformation::template::{ALIAS, Definition, FUNCTION, LAYER, VERSION},
};

pub const STACK: &str = "shop";
pub const API: &str = "Api";
pub const WORKER: &str = "Worker";
pub const SHARED: &str = "Shared";
pub const ALIAS_NAME: &str = "live";

/// In a NoEcho parameter, and in a variable that the template spells out.
pub const SECRET: &str = "hunter2-planted";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct App {
    pub api: Function,
    pub worker: Function,
    /// Used by both functions.
    pub layer: Option<Build>,
    pub queue: Option<&'static str>,
    pub table: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    pub build: Build,
    pub memory: u32,
    /// The length of a variable. Lambda refuses one of over 4 KB.
    pub padding: usize,
    pub tag: Option<u32>,
    pub reserved: Option<u32>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    InVpc,
    SnapStart,
    Provisioned,
}

impl Function {
    pub fn running(build: Build) -> Self {
        Self { build, memory: 128, padding: 0, tag: Some(1), reserved: None, kind: Kind::Plain }
    }
}

impl App {
    pub fn first() -> Self {
        Self {
            api: Function::running(Build::healthy(1)),
            worker: Function::running(Build::healthy(2)),
            layer: None,
            queue: None,
            table: false,
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn builds(&self) -> impl Iterator<Item = Build> {
        [self.api.build, self.worker.build].into_iter().chain(self.layer)
    }

    pub fn parameters() -> BTreeMap<String, String> {
        [("Token".to_owned(), format!("{SECRET}-token"))].into()
    }

    pub fn definition(&self) -> Definition {
        Definition::new(&self.template(), Self::parameters(), BTreeMap::new()).unwrap()
    }

    pub fn template(&self) -> String {
        let mut resources = json!({});
        if let Some(build) = self.layer {
            resources[SHARED] = json!({"Type": LAYER, "Properties": {"Content": code(build)}});
        }
        self.add_function(&mut resources, API, self.api);
        self.add_function(&mut resources, WORKER, self.worker);
        if let Some(name) = self.queue {
            resources["Queue"] =
                json!({"Type": "AWS::SQS::Queue", "Properties": {"QueueName": name}});
        }
        if self.table {
            resources["Table"] =
                json!({"Type": "AWS::DynamoDB::Table", "Properties": {"TableName": "orders"}});
        }
        let parameters = json!({"Token": {"Type": "String", "NoEcho": true}});
        json!({"Parameters": parameters, "Resources": resources}).to_string()
    }

    fn add_function(&self, resources: &mut Value, id: &str, function: Function) {
        let mut properties = json!({
            "Code": code(function.build),
            "Role": {"Fn::Sub": "arn:aws:iam::${AWS::AccountId}:role/app"},
            "Handler": "index.handler",
            "Runtime": "python3.13",
            "MemorySize": function.memory,
            "Environment": {"Variables": {"TOKEN": {"Ref": "Token"}, "KEY": SECRET}},
        });
        if function.padding > 0 {
            properties["Environment"]["Variables"]["PADDING"] = "x".repeat(function.padding).into();
        }
        if self.layer.is_some() {
            properties["Layers"] = json!([{"Ref": SHARED}]);
        }
        let mut alias = json!({"FunctionName": {"Ref": id}, "Name": ALIAS_NAME});
        match function.kind {
            Kind::Plain => {}
            Kind::InVpc => {
                properties["VpcConfig"] =
                    json!({"SubnetIds": ["subnet-1"], "SecurityGroupIds": ["sg-1"]});
            }
            Kind::SnapStart => properties["SnapStart"] = json!({"ApplyOn": "PublishedVersions"}),
            Kind::Provisioned => {
                alias["ProvisionedConcurrencyConfig"] =
                    json!({"ProvisionedConcurrentExecutions": 1});
            }
        }
        // As in the CDK, the Version's id hashes what a version freezes, and nothing else.
        let frozen = hotdrop_archive::sha256(format!("{properties}{:?}", self.layer).as_bytes());
        let version = format!("{id}CurrentVersion{}", &frozen.hex()[..10]);
        if let Some(tag) = function.tag {
            properties["Tags"] =
                json!([{"Key": format!("key{}", tag % 2), "Value": tag.to_string()}]);
        }
        if let Some(reserved) = function.reserved {
            properties["ReservedConcurrentExecutions"] = reserved.into();
        }
        alias["FunctionVersion"] = json!({"Fn::GetAtt": [version, "Version"]});
        resources[id] = json!({"Type": FUNCTION, "Properties": properties});
        resources[version] = json!({"Type": VERSION, "Properties": {"FunctionName": {"Ref": id}}});
        resources[format!("{id}Alias")] = json!({"Type": ALIAS, "Properties": alias});
    }
}

pub fn drop_key(relative: &str) -> String {
    format!("stacks/{STACK}/{relative}")
}

pub fn artifact_key(build: Build) -> String {
    drop_key(&format!("artifacts/{build:?}.zip"))
}

fn code(build: Build) -> Value {
    json!({"S3Bucket": DROP_BUCKET, "S3Key": artifact_key(build)})
}
