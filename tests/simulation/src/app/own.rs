//! The app as the deployer: the essentials of its template, with one build in six functions.

use std::collections::BTreeMap;

use hotdrop_protocol::handler::{BUILD, Handler, PACKAGE_KEY, PACKAGE_SHA256};
use serde_json::json;

use super::{ALIAS_NAME, App, SECRET, stack::role};
use crate::model::{
    DROP_BUCKET,
    build::Build,
    cloudformation::template::{ALIAS, FUNCTION, VERSION},
    lambda::handler_function,
};

/// Where `install` puts a build.
pub fn package_key(build: Build) -> String {
    format!("kept/self/{}.zip", hotdrop_archive::sha256(&build.zip()).hex())
}

impl App {
    pub(super) fn own_template(&self) -> String {
        let mut resources = json!({
            "DropBucket": {"Type": "AWS::S3::Bucket"},
            "StateBucket": {"Type": "AWS::S3::Bucket"},
            "WakeQueue": {"Type": "AWS::SQS::Queue"},
            "WakeMapping": {"Type": "AWS::Lambda::EventSourceMapping"},
        });
        self.add_queue(&mut resources);
        let description = json!({"Fn::Sub": "hotdrop build ${Build}"});
        for handler in Handler::ALL {
            let [function, version, alias] =
                ["Function", "Version", "Alias"].map(|kind| handler.logical_id(kind));
            resources[&function] = json!({"Type": FUNCTION, "Properties": {
                "FunctionName": handler_function(handler),
                "Description": description,
                "Code": {"S3Bucket": DROP_BUCKET, "S3Key": {"Ref": PACKAGE_KEY}},
                "Role": role(),
                "Handler": "index.handler",
                "Runtime": "python3.13",
                "MemorySize": self.api.memory,
                "Environment": {"Variables": {"KEY": SECRET}},
            }});
            resources[&version] = json!({"Type": VERSION, "Properties": {
                "FunctionName": {"Ref": function},
                "CodeSha256": {"Ref": PACKAGE_SHA256},
                "Description": description,
            }});
            resources[alias] = json!({"Type": ALIAS, "Properties": {
                "FunctionName": {"Ref": function},
                "Name": ALIAS_NAME,
                "FunctionVersion": {"Fn::GetAtt": [version, "Version"]},
            }});
        }
        let text = json!({"Type": "String"});
        let template = json!({
            "Parameters": {PACKAGE_KEY: text, PACKAGE_SHA256: text, BUILD: text},
            "Resources": resources,
            "Outputs": {
                "DropBucket": {"Value": {"Ref": "DropBucket"}},
                "StateBucket": {"Value": {"Ref": "StateBucket"}},
                "InvokeFunction": {"Value": {"Ref": "InvokeAlias"}},
            },
        });
        template.to_string()
    }

    pub(super) fn own_parameters(&self) -> BTreeMap<String, String> {
        let build = self.api.build;
        let parameters = [
            (PACKAGE_KEY, package_key(build)),
            (PACKAGE_SHA256, hotdrop_archive::sha256(&build.zip()).base64()),
            (BUILD, format!("installed+{}", build.number)),
        ];
        parameters.map(|(name, value)| (name.to_owned(), value)).into()
    }
}
