//! The Serverless transform, for functions with `AutoPublishAlias`.

use serde_json::{Map, Value, json};

use super::template::{ALIAS, FUNCTION, VERSION, entries, text};

pub const TRANSFORM: &str = "AWS::Serverless-2016-10-31";
pub const SAM_FUNCTION: &str = "AWS::Serverless::Function";

pub fn expand(resources: &Value) -> Value {
    let mut expanded = Map::new();
    for (id, resource) in entries(resources) {
        if resource["Type"] == SAM_FUNCTION {
            expanded.extend(function(id, &resource["Properties"]));
        } else {
            expanded.insert(id.clone(), resource.clone());
        }
    }
    expanded.into()
}

fn function(id: &str, given: &Value) -> [(String, Value); 3] {
    let name = text(&given["AutoPublishAlias"]);
    let mut properties = json!({"Tags": [{"Key": "lambda:createdBy", "Value": "SAM"}]});
    let mut alias = json!({"FunctionName": {"Ref": id}, "Name": name});
    for (property, value) in entries(given) {
        match property.as_str() {
            "CodeUri" => properties["Code"] = code(value),
            "InlineCode" => properties["Code"] = json!({"ZipFile": value}),
            "ImageUri" => properties["Code"] = json!({"ImageUri": value}),
            "Tags" => {
                let tags = entries(value).map(|(key, value)| json!({"Key": key, "Value": value}));
                properties["Tags"].as_array_mut().unwrap().extend(tags);
            }
            "ProvisionedConcurrencyConfig" => alias[property] = value.clone(),
            "AutoPublishCodeSha256" => properties["Description"] = value.clone(),
            "AutoPublishAlias" => {}
            _ => properties[property] = value.clone(),
        }
    }
    // Layers, for one, are not hashed, so changing them makes no new Version.
    let hashed = ["Code", "Environment", "MemorySize", "SnapStart"].map(|name| &properties[name]);
    let mut hashed = json!(hashed);
    hashed.sort_all_objects();
    let own_hash = hotdrop_archive::sha256(hashed.to_string().as_bytes()).hex();
    let hash = given["AutoPublishCodeSha256"].as_str().unwrap_or(&own_hash);
    let version_id = format!("{id}Version{hash:.10}");
    alias["FunctionVersion"] = json!({"Fn::GetAtt": [version_id, "Version"]});
    let version = json!({
        "Type": VERSION,
        "DeletionPolicy": "Retain",
        "Properties": {"FunctionName": {"Ref": id}},
    });
    [
        (id.to_owned(), json!({"Type": FUNCTION, "Properties": properties})),
        (version_id, version),
        (format!("{id}Alias{name}"), json!({"Type": ALIAS, "Properties": alias})),
    ]
}

fn code(location: &Value) -> Value {
    let names = [("Bucket", "S3Bucket"), ("Key", "S3Key"), ("Version", "S3ObjectVersion")];
    names.into_iter().filter_map(|(sam, plain)| Some((plain, location.get(sam)?.clone()))).collect()
}
