//! Refuses lists of patterns that AWS would refuse only half-way through the stack's update.

use std::collections::BTreeMap;

use hotdrop_client::{Error, Result, place_of};
use hotdrop_cloud::{Arn, stacks::Stack};
use hotdrop_protocol::ErrorCode;
use hotdrop_template::Node;
use serde_json::Value;

const LONGEST_PARAMETER: usize = 4096;
const LONGEST_POLICY: usize = 6144;

/// The handlers get this list as a variable, beside others, and Lambda takes 4 KB of them.
const LONGEST_PROVIDERS: usize = 3400;

/// No ARN of one of the deployer's own resources is longer.
const LONGEST_ARN: usize = 150;

const OPTIONS: [(&str, &str); 6] = [
    ("StackArns", "--stacks"),
    ("FunctionArns", "--functions"),
    ("ProviderArns", "--providers"),
    ("ReadableObjectArns", "--buckets"),
    ("PassableRoleArns", "--pass-roles"),
    ("ExecutionPolicyArns", "--execution-policies"),
];

type Values<'a> = BTreeMap<&'a str, String>;

pub fn check_sizes(template: &Node, stack: &Stack, values: &Values<'_>) -> Result<()> {
    for (parameter, option) in OPTIONS {
        let longest =
            if parameter == "ProviderArns" { LONGEST_PROVIDERS } else { LONGEST_PARAMETER };
        let length = values.get(parameter).map_or(0, String::len);
        if length > longest {
            return Err(too_long(format!(
                "as ARNs, the list of {option} has {length} bytes, and AWS allows at most {longest}"
            )));
        }
    }
    let Arn { partition, region, account, .. } = place_of(stack)?;
    let pseudo = [
        ("Partition", partition),
        ("Region", region),
        ("AccountId", account),
        ("StackName", &stack.name),
    ];
    let template: Value = serde_json::from_str(&template.to_json()).unwrap_or_default();
    let resources = template["Resources"].as_object().into_iter().flat_map(|all| all.values());
    for policy in resources.filter(|resource| resource["Type"] == "AWS::IAM::ManagedPolicy") {
        let document = &policy["Properties"]["PolicyDocument"];
        let length = as_sent(document, values, &pseudo).to_string().len();
        if length > LONGEST_POLICY {
            let text = document.to_string();
            let options = OPTIONS.iter().filter(|(parameter, _)| text.contains(parameter));
            let options: Vec<_> = options.map(|(_, option)| *option).collect();
            return Err(too_long(format!(
                "the lists of {} make a policy of about {length} characters, and IAM allows at most {LONGEST_POLICY}",
                options.join(", ")
            )));
        }
    }
    Ok(())
}

fn too_long(message: String) -> Error {
    Error::new(ErrorCode::Usage, message)
        .with_hint("cover several names with one pattern, such as `orders-*`")
}

/// A policy's document at its longest, once CloudFormation has filled it in.
fn as_sent(value: &Value, values: &Values<'_>, pseudo: &[(&str, &str)]) -> Value {
    let some_arn = "a".repeat(LONGEST_ARN);
    if let Some(list) = value["Ref"].as_str().and_then(|name| values.get(name)) {
        return list.split(',').collect();
    }
    if let Some(text) = value["Fn::Sub"].as_str() {
        let filled = |text: String, (name, value): &(&str, &str)| {
            text.replace(&format!("${{AWS::{name}}}"), value)
        };
        let text = pseudo.iter().fold(text.to_owned(), filled);
        return text.replace("${StateBucket.Arn}", &some_arn[..80]).into();
    }
    match value {
        _ if value.get("Fn::If").is_some() => as_sent(&value["Fn::If"][1], values, pseudo),
        _ if value.get("Fn::GetAtt").is_some() => some_arn.into(),
        Value::Array(items) => items.iter().map(|item| as_sent(item, values, pseudo)).collect(),
        Value::Object(map) => {
            map.iter().map(|(key, item)| (key.clone(), as_sent(item, values, pseudo))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::whole_template, *};

    fn check(lists: &[(&'static str, usize)]) -> Result<()> {
        let name = "n".repeat(super::super::LONGEST_NAME);
        let id = format!("arn:aws-us-gov:cloudformation:us-gov-west-1:123456789012:stack/{name}/1");
        let list = |length: usize| vec!["a".repeat(99); length / 100].join(",");
        let values = lists.iter().map(|(parameter, length)| (*parameter, list(*length))).collect();
        check_sizes(&whole_template()?, &Stack { id, name, ..Stack::default() }, &values)
    }

    #[test]
    fn lists_that_fit_one_by_one_can_be_too_long_for_their_policy_together() {
        check(&[("FunctionArns", 3000), ("StackArns", 500), ("PassableRoleArns", 500)]).unwrap();
        let together = check(&[("FunctionArns", 3000), ("StackArns", 3000)]).unwrap_err();
        assert!(together.to_string().contains("--stacks, --functions, --buckets"), "{together}");
        let roles = check(&[("PassableRoleArns", 4000)]).unwrap_err();
        assert!(roles.to_string().contains("lists of --pass-roles make"), "{roles}");
        assert!(check(&[("ProviderArns", 4000)]).is_err());
    }
}
