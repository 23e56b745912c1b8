//! The properties that may name a local path, and the form of the S3 location that each takes.

#[derive(Clone, Copy)]
pub(super) enum Content {
    /// Zipped, unless it is a zip already.
    Code,
    File,
    /// Has local paths of its own.
    Template,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// `s3://<bucket>/<key>`
    Uri,
    /// `https://s3.<region>.<suffix>/<bucket>/<key>`
    Url,
    /// A map with these names for the bucket and the key.
    Map(&'static str, &'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Packaging(pub Content, pub Form);

pub(super) const CODE_URI: Packaging = Packaging(Content::Code, Form::Uri);
pub(super) const FILE_URI: Packaging = Packaging(Content::File, Form::Uri);
const CODE_MAP: Packaging = Packaging(Content::Code, Form::Map("S3Bucket", "S3Key"));
const FILE_MAP: Packaging = Packaging(Content::File, Form::Map("Bucket", "Key"));
const TEMPLATE_URL: Packaging = Packaging(Content::Template, Form::Url);

/// Paths below a resource's `Properties`, where `*` stands for every key.
pub(super) fn of_type(resource_type: &str) -> &'static [(&'static str, Packaging)] {
    match resource_type {
        "AWS::Lambda::Function" => &[("Code", CODE_MAP)],
        "AWS::Lambda::LayerVersion" => &[("Content", CODE_MAP)],
        "AWS::Serverless::Function" => &[("CodeUri", CODE_URI)],
        "AWS::Serverless::LayerVersion" => &[("ContentUri", CODE_URI)],
        "AWS::Serverless::Api" | "AWS::Serverless::HttpApi" => &[("DefinitionUri", FILE_URI)],
        "AWS::Serverless::StateMachine" => &[("DefinitionUri", FILE_MAP)],
        "AWS::Serverless::GraphQLApi" => &[
            ("SchemaUri", FILE_URI),
            ("Functions.*.CodeUri", FILE_URI),
            ("Resolvers.*.*.CodeUri", FILE_URI),
        ],
        "AWS::Serverless::Application" => &[("Location", TEMPLATE_URL)],
        "AWS::CloudFormation::Stack" | "AWS::CloudFormation::StackSet" => {
            &[("TemplateURL", TEMPLATE_URL)]
        }
        "AWS::CloudFormation::ModuleVersion" => &[("ModulePackage", CODE_URI)],
        "AWS::CloudFormation::ResourceVersion" => &[("SchemaHandlerPackage", CODE_URI)],
        "AWS::StepFunctions::StateMachine" => &[("DefinitionS3Location", FILE_MAP)],
        "AWS::ApiGateway::RestApi" | "AWS::ApiGatewayV2::Api" => &[("BodyS3Location", FILE_MAP)],
        "AWS::AppSync::GraphQLSchema" => &[("DefinitionS3Location", FILE_URI)],
        "AWS::AppSync::Resolver" | "AWS::AppSync::FunctionConfiguration" => &[
            ("CodeS3Location", FILE_URI),
            ("RequestMappingTemplateS3Location", FILE_URI),
            ("ResponseMappingTemplateS3Location", FILE_URI),
        ],
        "AWS::ElasticBeanstalk::ApplicationVersion" => &[("SourceBundle", CODE_MAP)],
        "AWS::Glue::Job" => &[("Command.ScriptLocation", FILE_URI)],
        _ => &[],
    }
}
