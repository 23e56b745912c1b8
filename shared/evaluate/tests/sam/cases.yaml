# Each case adds to `base`. record.py runs them through SAM's own translator.
base:
  Transform: AWS::Serverless-2016-10-31
  Parameters:
    Word: { Type: String, Default: one }
    Mode: { Type: String, Default: Active }
  Conditions:
    IsOne: { Fn::Equals: [{ Ref: Word }, one] }
  Resources:
    Lib:
      Type: AWS::Serverless::LayerVersion
      Properties: { ContentUri: s3://code/lib.zip }
    Api:
      Type: AWS::Serverless::Function
      Properties: { CodeUri: s3://code/api.zip, Handler: app.run, Runtime: python3.13, AutoPublishAlias: live }

# `function` and `layer` are properties, `attributes` are the function's, and `globals` is Globals.Function.
# A case with `variants` is recorded once for each of these sets of parameters.
variants: [{}, { Word: two, Mode: Disabled }]

cases:
  plain: {}
  code as a map: { function: { CodeUri: { Bucket: code, Key: api.zip } } }
  other code: { function: { CodeUri: "s3://code//a+b%20.zip?versionId=v%2B1+2#part" } }
  code in place: { function: { CodeUri: { Bucket: code, Key: api.zip, Version: v1, StorageMode: REFERENCE } } }
  code by ref: { variants: true, function: { CodeUri: { Bucket: code, Key: { Ref: Word } } } }
  code spelt out: { function: { CodeUri: { Bucket: code, Key: one } } }
  code by sub: { variants: true, function: { CodeUri: { Bucket: code, Key: { Fn::Sub: "${Word}" } } } }
  code by condition: { variants: true, function: { CodeUri: { Bucket: code, Key: { Fn::If: [IsOne, a, b] } } } }
  inline over globals: { variants: true, globals: { CodeUri: s3://code/x.zip }, function: { CodeUri: null, InlineCode: { Fn::Sub: "print('${Word}')" } } }
  image: { function: { PackageType: Image, ImageUri: "repo:1", CodeUri: null, Handler: null, Runtime: null, SourceKMSKeyArn: key } }
  encrypted source: { function: { SourceKMSKeyArn: key } }
  timeout: { function: { Timeout: 9 } }
  memory: { function: { MemorySize: 256 } }
  quoted memory: { function: { MemorySize: "256" } }
  global memory: { globals: { MemorySize: 256 } }
  ignored globals: { globals: { MemorySize: 256, Timeout: 9 }, attributes: { IgnoreGlobals: [MemorySize] } }
  all globals ignored: { globals: { MemorySize: 256 }, attributes: { IgnoreGlobals: "*" } }
  variable: { variants: true, function: { Environment: { Variables: { WORD: { Ref: Word } } } } }
  variables: { function: { Environment: { Variables: { AA: a, BB: b } } } }
  merged variables: { globals: { Environment: { Variables: { BB: b, AA: x } } }, function: { Environment: { Variables: { AA: a } } } }
  call over globals: { variants: true, globals: { Environment: { Variables: { BB: b } } }, function: { Environment: { Fn::If: [IsOne, { Variables: { AA: a } }, { Ref: AWS::NoValue }] } } }
  merged lists: { globals: { Layers: [first], Architectures: [x86_64] }, function: { Layers: [{ Ref: Lib }], Architectures: [arm64] } }
  snap start: { function: { SnapStart: { ApplyOn: PublishedVersions } } }
  no snap start: { function: { SnapStart: { ApplyOn: None } } }
  tracing: { variants: true, function: { Tracing: { Ref: Mode } } }
  passive tracing: { function: { Tracing: PassThrough } }
  dead letters: { variants: true, function: { DeadLetterQueue: { Type: SQS, TargetArn: { Ref: Word } } } }
  dead letters by topic: { function: { DeadLetterQueue: { Type: SNS, TargetArn: one } } }
  network: { variants: true, function: { VpcConfig: { SubnetIds: [{ Ref: Word }], SecurityGroupIds: [sg] } } }
  durable: { function: { DurableConfig: { ExecutionTimeout: 60 } } }
  tags: { variants: true, function: { Tags: { b: { Ref: Word }, a: null } } }
  propagated tags: { variants: true, function: { PropagateTags: true, Tags: { b: { Ref: Word } } } }
  own role: { variants: true, function: { Role: arn, Tracing: { Ref: Mode }, Tags: { b: { Ref: Word } } } }
  role by condition: { variants: true, function: { Role: { Fn::If: [IsOne, { Ref: AWS::NoValue }, arn] } } }
  policies: { function: { Policies: [{ Statement: [{ Effect: Allow, Action: "s3:GetObject", Resource: "*" }] }] } }
  event: { function: { Events: { Tick: { Type: Schedule, Properties: { Schedule: rate(1 day) } } } } }
  provisioned: { function: { ProvisionedConcurrencyConfig: { ProvisionedConcurrentExecutions: 2 } } }
  capacity: { function: { CapacityProviderConfig: { Arn: arn, PerExecutionEnvironmentMaxConcurrency: 2 }, FunctionScalingConfig: { MinExecutionEnvironments: 1 } } }
  alias by ref: { variants: true, function: { AutoPublishAlias: { Ref: Word } } }
  alias with marks: { function: { AutoPublishAlias: a-b_c } }
  no alias: { function: { AutoPublishAlias: null } }
  version description: { variants: true, function: { VersionDescription: { Ref: Word }, VersionDeletionPolicy: Delete } }
  attributes: { variants: true, attributes: { Condition: IsOne, DeletionPolicy: Delete, UpdateReplacePolicy: Retain, DependsOn: Lib } }
  given hash: { variants: true, function: { AutoPublishCodeSha256: { Ref: Word } } }
  given hash and code: { function: { AutoPublishCodeSha256: one, CodeUri: s3://code/new.zip, Description: text } }
  long hash: { function: { AutoPublishCodeSha256: 0123456789a, Description: { Fn::Sub: "${Word}" } } }
  long hash with another end: { function: { AutoPublishCodeSha256: 0123456789b, Description: "" } }
  all: { function: { AutoPublishAliasAllProperties: true } }
  not all: { function: { AutoPublishAliasAllProperties: false, Timeout: 9 } }
  all with timeout: { function: { AutoPublishAliasAllProperties: true, Timeout: 9 } }
  all with version description: { function: { AutoPublishAliasAllProperties: true, VersionDescription: text } }
  all with description: { variants: true, function: { AutoPublishAliasAllProperties: true, Description: { Ref: Word } } }
  all with code: { variants: true, function: { AutoPublishAliasAllProperties: true, CodeUri: { Bucket: code, Key: { Ref: Word } } } }
  all with tracing: { variants: true, function: { AutoPublishAliasAllProperties: true, Tracing: { Ref: Mode } } }
  all with tags: { function: { AutoPublishAliasAllProperties: true, Tags: { a: x, b: x } } }
  all with tags reordered: { function: { AutoPublishAliasAllProperties: true, Tags: { b: x, a: x } } }
  all with layer: { function: { AutoPublishAliasAllProperties: true, Layers: [{ Ref: Lib }] } }
  all with other layer: { function: { AutoPublishAliasAllProperties: true, Layers: [{ Ref: Lib }] }, layer: { ContentUri: s3://code/new.zip } }
  all with publishing layer: { function: { AutoPublishAliasAllProperties: true, Layers: [{ Ref: Lib }] }, layer: { PublishLambdaVersion: true } }
  all with other publishing layer: { function: { AutoPublishAliasAllProperties: true, Layers: [{ Ref: Lib }] }, layer: { PublishLambdaVersion: true, ContentUri: s3://code/new.zip } }
  layer as a map: { layer: { ContentUri: { Bucket: code, Key: lib.zip } } }
  layer by ref: { variants: true, layer: { ContentUri: { Bucket: code, Key: { Ref: Word } } } }
  layer name: { variants: true, layer: { LayerName: { Ref: Word }, RetentionPolicy: delete, CompatibleRuntimes: [python3.13] } }
  layer description: { variants: true, layer: { Description: { Fn::Sub: "for ${Word}" } } }
