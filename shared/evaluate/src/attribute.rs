//! The attributes that follow from a resource's physical id.

use crate::{Place, Properties};

/// A resource's `Ref` (for no `name`) or attribute, where it follows from the physical id.
///
/// `None` for a type or an attribute that is not listed here, for a physical id of an unexpected
/// form, and where it takes a part of `place` or a property that is unknown.
pub fn attribute(
    resource_type: &str,
    physical_id: &str,
    name: Option<&str>,
    properties: &Properties,
    place: &Place,
) -> Option<String> {
    let id = Some(physical_id).filter(|id| !id.is_empty())?;
    let kind = resource_type.strip_prefix("AWS::");
    let Some(name) = name else {
        let is_custom = resource_type.starts_with("Custom::");
        return (is_custom || REF_IS_PHYSICAL_ID.contains(&kind?)).then(|| id.to_owned());
    };
    let plain = Some(id).filter(|id| !id.contains(':'));
    let in_arn = arn_resource(id);
    let regional = |service: &str, resource: String| {
        let Place { partition: Some(partition), region: Some(region), account: Some(account) } =
            place
        else {
            return None;
        };
        Some(format!("arn:{partition}:{service}:{region}:{account}:{resource}"))
    };
    let region = place.region.as_deref();

    match (kind?, name) {
        ("Lambda::Function", "Arn") => regional("lambda", format!("function:{}", plain?)),
        ("Lambda::Version", "Version") => {
            let (_, version) = in_arn?.strip_prefix("function:")?.split_once(':')?;
            version.parse::<u64>().is_ok().then(|| version.to_owned())
        }
        ("Lambda::Version", "FunctionArn")
        | ("Lambda::Alias", "AliasArn")
        | ("Lambda::LayerVersion", "LayerVersionArn")
        | ("SNS::Topic", "TopicArn")
        | ("SecretsManager::Secret", "Id")
        | ("AppSync::GraphQLApi", "Arn")
        | ("StepFunctions::StateMachine" | "Serverless::StateMachine", "Arn") => {
            in_arn.map(|_| id.to_owned())
        }
        ("SQS::Queue", "QueueUrl") => queue_name(id).map(|_| id.to_owned()),
        ("SQS::Queue", "QueueName") => queue_name(id).map(Into::into),
        ("SQS::Queue", "Arn") => regional("sqs", queue_name(id)?.into()),
        ("SNS::Topic", "TopicName") => Some(in_arn?.into()),
        ("DynamoDB::Table" | "DynamoDB::GlobalTable" | "Serverless::SimpleTable", "Arn") => {
            regional("dynamodb", format!("table/{}", plain?))
        }
        ("Kinesis::Stream", "Arn") => regional("kinesis", format!("stream/{}", plain?)),
        ("KinesisFirehose::DeliveryStream", "Arn") => {
            regional("firehose", format!("deliverystream/{}", plain?))
        }
        ("S3::Bucket", "Arn") => Some(format!("arn:{}:s3:::{}", place.partition.as_ref()?, plain?)),
        // Only this partition has a global endpoint, and a documented form of this attribute.
        ("S3::Bucket", "DomainName") if place.partition.as_deref() == Some("aws") => {
            Some(format!("{}.s3.amazonaws.com", plain?))
        }
        ("S3::Bucket", "RegionalDomainName") => {
            Some(format!("{}.s3.{}.{}", plain?, region?, place.url_suffix()?))
        }
        ("S3::Bucket", "DualStackDomainName") => {
            Some(format!("{}.s3.dualstack.{}.{}", plain?, region?, place.url_suffix()?))
        }
        ("IAM::Role", "Arn") => {
            let (partition, account) = (place.partition.as_ref()?, place.account.as_ref()?);
            Some(format!("arn:{partition}:iam::{account}:role{}{}", role_path(properties)?, plain?))
        }
        ("KMS::Key", "Arn") => regional("kms", format!("key/{}", plain?)),
        ("KMS::Key", "KeyId")
        | ("ApiGateway::RestApi" | "Serverless::Api", "RestApiId")
        | ("ApiGatewayV2::Api" | "Serverless::HttpApi", "ApiId")
        | ("Events::EventBus", "Name") => plain.map(Into::into),
        ("ApiGatewayV2::Api", "ApiEndpoint") => {
            let scheme = match properties.get("ProtocolType")?.as_str()? {
                "HTTP" => "https",
                "WEBSOCKET" => "wss",
                _ => return None,
            };
            Some(format!("{scheme}://{}.execute-api.{}.{}", plain?, region?, place.url_suffix()?))
        }
        ("AppSync::GraphQLApi", "ApiId") => in_arn?.strip_prefix("apis/").map(Into::into),
        ("Events::EventBus", "Arn") => regional("events", format!("event-bus/{}", plain?)),
        ("StepFunctions::StateMachine" | "Serverless::StateMachine", "Name") => {
            in_arn?.strip_prefix("stateMachine:").map(Into::into)
        }
        ("Logs::LogGroup", "Arn") => regional("logs", format!("log-group:{}:*", plain?)),
        _ => None,
    }
}

/// For a few other types the two differ, so the rule is not assumed.
const REF_IS_PHYSICAL_ID: &[&str] = &[
    "ApiGateway::RestApi",
    "ApiGateway::Stage",
    "ApiGatewayV2::Api",
    "AppSync::GraphQLApi",
    "CloudFormation::CustomResource",
    "CloudFormation::Stack",
    "Cognito::UserPool",
    "Cognito::UserPoolClient",
    "DynamoDB::GlobalTable",
    "DynamoDB::Table",
    "EC2::SecurityGroup",
    "EC2::Subnet",
    "EC2::VPC",
    "EFS::AccessPoint",
    "EFS::FileSystem",
    "Events::EventBus",
    "IAM::Role",
    "KMS::Alias",
    "KMS::Key",
    "Kinesis::Stream",
    "KinesisFirehose::DeliveryStream",
    "Lambda::Alias",
    "Lambda::CodeSigningConfig",
    "Lambda::Function",
    "Lambda::LayerVersion",
    "Lambda::Version",
    "Logs::LogGroup",
    "S3::Bucket",
    "SNS::Topic",
    "SQS::Queue",
    "SSM::Parameter",
    "SecretsManager::Secret",
    "Serverless::Api",
    "Serverless::HttpApi",
    "Serverless::SimpleTable",
    "Serverless::StateMachine",
    "StepFunctions::StateMachine",
];

/// What follows the account in an ARN.
fn arn_resource(arn: &str) -> Option<&str> {
    arn.strip_prefix("arn:")?.splitn(5, ':').nth(4)
}

/// From `https://<host>/<account>/<name>`.
fn queue_name(url: &str) -> Option<&str> {
    let (_, location) = url.split_once("://")?;
    location.rsplit_once('/').map(|(_, name)| name).filter(|name| !name.is_empty())
}

fn role_path(properties: &Properties) -> Option<&str> {
    if properties.contains_key("Properties") {
        return None;
    }
    let Some(path) = properties.get("Path") else { return Some("/") };
    // The result carries no mark, so it must not be made from a secret.
    let is_plain = !path.is_secret() && !path.has_dynamic_reference();
    path.as_str().filter(|path| is_plain && path.starts_with('/') && path.ends_with('/'))
}
