//! The places in a template that name a file in S3, apart from code and nested templates.

use hotdrop_evaluate::{Include, Resource, Value};
use hotdrop_protocol::release::ObjectRef;

use crate::resolver::plain_text;

/// Paths below a resource's `Properties`, where `*` stands for every key.
///
/// Only files that CloudFormation reads while it deploys are here. A Glue job's script, say, is
/// read at each run, and its place means something to the job.
fn patterns(resource_type: &str) -> &'static [&'static str] {
    match resource_type {
        "AWS::Serverless::Api" | "AWS::Serverless::HttpApi" => &["DefinitionUri"],
        "AWS::ApiGateway::RestApi" | "AWS::ApiGatewayV2::Api" => &["BodyS3Location"],
        "AWS::Serverless::GraphQLApi" => {
            &["SchemaUri", "Functions.*.CodeUri", "Resolvers.*.*.CodeUri"]
        }
        "AWS::AppSync::GraphQLSchema" => &["DefinitionS3Location"],
        "AWS::AppSync::Resolver" | "AWS::AppSync::FunctionConfiguration" => &[
            "CodeS3Location",
            "RequestMappingTemplateS3Location",
            "ResponseMappingTemplateS3Location",
        ],
        _ => &[],
    }
}

/// A property, or a part of one, that names a file.
pub struct FileProperty<'a> {
    pub keys: Vec<&'a str>,
    pub object: ObjectRef,
    /// It is written as `s3://...`, and not as a map.
    pub is_uri: bool,
}

impl FileProperty<'_> {
    pub fn property(&self) -> &str {
        self.keys.first().copied().unwrap_or_default()
    }
}

pub fn files_of(resource: &Resource) -> Vec<FileProperty<'_>> {
    let mut found = Vec::new();
    for pattern in patterns(&resource.resource_type) {
        let mut steps = pattern.split('.');
        let Some(first) = steps.next() else { continue };
        let mut reached =
            Vec::from_iter(resource.properties.get(first).map(|value| (vec![first], value)));
        for step in steps {
            reached = reached.into_iter().flat_map(|from| below(from, step)).collect();
        }
        found.extend(reached.into_iter().filter_map(|(keys, value)| {
            Some(FileProperty { keys, object: object(value)?, is_uri: value.as_str().is_some() })
        }));
    }
    found
}

fn below<'a>(
    (keys, value): (Vec<&'a str>, &'a Value),
    step: &str,
) -> Vec<(Vec<&'a str>, &'a Value)> {
    let entries = value.as_map().into_iter().flatten();
    let matching = entries.filter(|(key, _)| step == "*" || step == *key);
    matching.map(|(key, member)| ([&keys[..], &[key.as_str()]].concat(), member)).collect()
}

/// The object behind an `s3://` URI, or behind a map of `Bucket`, `Key` and `Version`.
pub fn object(location: &Value) -> Option<ObjectRef> {
    if let Some(uri) = plain_text(location) {
        return ObjectRef::from_uri(uri);
    }
    let part = |name| plain_text(location.get(name)?).map(str::to_owned);
    let version = match location.get("Version") {
        Some(_) => Some(part("Version")?),
        None => None,
    };
    Some(ObjectRef { bucket: part("Bucket")?, key: part("Key")?, version })
}

/// The name under which a release records the text of that object. It is only ever parsed again,
/// never fetched, so the host need not be the bucket's own.
pub fn url(location: &Value) -> Option<String> {
    let escaped = |part: &str| part.replace('%', "%25").replace('?', "%3F").replace('&', "%26");
    let ObjectRef { bucket, key, version } = object(location)?;
    let query = version.map(|version| format!("?versionId={}", escaped(&version)));
    let (bucket, key) = (escaped(&bucket), escaped(&key));
    Some(format!("https://s3.amazonaws.com/{bucket}/{key}{}", query.unwrap_or_default()))
}

pub fn snippet_url(include: &Include) -> Option<String> {
    include.location.as_str().and(url(&include.location))
}

/// Whether a key, a URL or an image's tag ends in a hash, as the CDK, SAM and `push` write them.
/// Nobody puts other content under such a name by accident.
pub fn is_content_addressed(name: &str) -> bool {
    let file = name.rsplit(['/', ':']).next().unwrap_or(name);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let digits = stem.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
    digits >= 64 || (digits == 32 && stem.len() == 32)
}
