//! The app as a function with no stack.

use hotdrop_protocol::drop_key;
use serde_json::{Value, json};

use super::{ALIAS_NAME, Function, Kind, Packaging, standalone};
use crate::model::{
    ACCOUNT, DROP_BUCKET,
    cloudformation::template::{Definition, FUNCTION, entries},
    registry::image_uri,
};

/// `function.json`. Unless it `names_code`, it runs what is dropped as `code.zip`.
pub fn document(function: Function, names_code: bool) -> Value {
    let mut document = json!({
        "role": format!("arn:aws:iam::{ACCOUNT}:role/app"),
        "memory_size": function.memory,
        "environment": {"variables": function.variables()},
        "tags": function.tags(),
        "aliases": [ALIAS_NAME],
    });
    if function.packaging == Packaging::Image {
        document["image_uri"] = image_uri(function.build).into();
    } else {
        (document["runtime"], document["handler"]) = ("python3.13".into(), "index.handler".into());
        if names_code {
            document["s3_bucket"] = DROP_BUCKET.into();
            document["s3_key"] = function.key(&standalone()).into();
        }
    }
    if let Some(reserved) = function.reserved {
        document["reserved_concurrent_executions"] = reserved.into();
    }
    match function.kind {
        Kind::InVpc => {
            document["vpc_config"] =
                json!({"subnet_ids": ["subnet-1"], "security_group_ids": ["sg-1"]});
        }
        Kind::SnapStart => document["snap_start"] = json!({"apply_on": "PublishedVersions"}),
        Kind::Plain | Kind::Provisioned => {}
    }
    document
}

/// The template that means the same as a `function.json`, so that the checks need know one form.
pub fn as_template(document: &Value) -> Definition {
    let mut properties = json!({"Code": {}});
    for (key, value) in entries(document) {
        let (name, value) = match key.as_str() {
            "runtime" => ("Runtime", value.clone()),
            "handler" => ("Handler", value.clone()),
            "memory_size" => ("MemorySize", value.clone()),
            "environment" => ("Environment", json!({"Variables": value["variables"]})),
            "reserved_concurrent_executions" if *value != -1 => {
                ("ReservedConcurrentExecutions", value.clone())
            }
            "snap_start" => ("SnapStart", json!({"ApplyOn": value["apply_on"]})),
            "vpc_config" => {
                let (subnets, groups) = (&value["subnet_ids"], &value["security_group_ids"]);
                ("VpcConfig", json!({"SubnetIds": subnets, "SecurityGroupIds": groups}))
            }
            "tags" => {
                ("Tags", entries(value).map(|(k, v)| json!({"Key": k, "Value": v})).collect())
            }
            "image_uri" => ("Code", json!({"ImageUri": value})),
            "s3_key" => ("Code", json!({"S3Bucket": document["s3_bucket"], "S3Key": value})),
            _ => continue,
        };
        properties[name] = value;
    }
    let function = json!({"Type": FUNCTION, "Properties": properties});
    let template = json!({"Resources": {drop_key::FUNCTION: function}}).to_string();
    Definition::new(&template, Default::default(), Default::default()).unwrap()
}
