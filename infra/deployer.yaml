AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::LanguageExtensions
Description: hotdrop, the event-driven serverless deployer. Made by `hotdrop install`.

# `install`, and a drop of self/template.yaml, expand the loops before they send this.
#
# The drop bucket's notification names a function, and the functions name the bucket. To break that
# circle, both buckets have names that follow from the stack's, and are referred to by those.

Parameters:
  PackageKey:
    Type: String
    Description: The Lambda package, in the drop bucket.
  PackageSha256:
    Type: String
    Description: What each version must run.
  Build:
    Type: String
    Description: Differs whenever the package or the functions' settings do, which publishes new versions.
  Architecture:
    Type: String
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  MemorySize:
    Type: Number
    Description: The handlers' memory in MB. Lambda gives a whole core at 1,769, and a handler has one thread.
    Default: 1769
  NamesExecutionRole:
    Type: String
    Description: Off where the role was made with a generated name. Naming it would replace a role that stacks still use.
    AllowedValues: ["true", "false"]
    Default: "false"
  Schedule:
    Type: String
    Description: How often lost events, stalled deployments and drift are looked for.
    Default: rate(5 minutes)
  StackArns:
    Type: CommaDelimitedList
    Description: The stacks that may be managed.
  FunctionArns:
    Type: CommaDelimitedList
    Description: The functions and layers that may be hotswapped.
  PassableRoleArns:
    Type: CommaDelimitedList
    Description: The roles that may be given to stacks and standalone functions, beside the execution role.
  ProviderArns:
    Type: CommaDelimitedList
    Description: Those of the functions that a template may name as a `Provider`.
  ReadableObjectArns:
    Type: CommaDelimitedList
    Description: Where code and templates may be read, beside the deployer's buckets and the CDK's.
  ExecutionPolicyArns:
    Type: CommaDelimitedList
    Description: What a dropped template may do.
  HotswapTypes:
    Type: String
    Description: Patterns of the types that may be hotswapped beside Lambda's and state machines' definitions, or `none`.
    Default: "*"
  WritesGraphQlSchemas:
    Type: String
    Description: Whether those patterns cover AWS::AppSync::GraphQLSchema.
    AllowedValues: ["true", "false"]
    Default: "true"
  ImportsHttpApis:
    Type: String
    Description: Whether they cover AWS::ApiGatewayV2::Api.
    AllowedValues: ["true", "false"]
    Default: "true"
  Topic:
    Type: String
    Description: The ARN of an SNS topic that is told of each failure, wait for approval and drift, or `none`.
    Default: none

Conditions:
  HasTopic: !Not [!Equals [!Ref Topic, none]]
  UsesCloudControl: !Not [!Equals [!Ref HotswapTypes, none]]
  MayWriteGraphQlSchemas: !Equals [!Ref WritesGraphQlSchemas, "true"]
  MayImportHttpApis: !Equals [!Ref ImportsHttpApis, "true"]
  ExecutionRoleIsNamed: !Equals [!Ref NamesExecutionRole, "true"]

Mappings:
  Triggers:
    Upload: { Handler: upload, Name: upload }
    StackEvent: { Handler: stack_event, Name: stack-event }
    Schedule: { Handler: schedule, Name: schedule }
    Wake: { Handler: wake, Name: wake }
    Invoke: { Handler: invoke, Name: invoke }
    Provider: { Handler: provider, Name: provider }
  Alarms:
    NeedsAttention: { Above: 0, Meaning: A deployment could be neither finished nor undone. Its status says what to do. }
    DriftedResources: { Above: 0, Meaning: Something differs from its live release. Run `hotdrop drift`. }
    UnsettledAge: { Above: 3600, Meaning: A hotswap has not been settled for an hour. See its `settle_error`. }

Resources:
  # Storage

  DropBucket:
    Type: AWS::S3::Bucket
    DependsOn: UploadPermission
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub ${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}
      VersioningConfiguration: { Status: Enabled }
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        { BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true }
      LifecycleConfiguration:
        Rules:
          - { Id: old-statuses, Status: Enabled, Prefix: status/, NoncurrentVersionExpiration: { NoncurrentDays: 1 } }
          - { Id: old-app-files, Status: Enabled, Prefix: apps/, NoncurrentVersionExpiration: { NoncurrentDays: 90 } }
          - { Id: proofs, Status: Enabled, Prefix: self/proof/, ExpirationInDays: 1, NoncurrentVersionExpiration: { NoncurrentDays: 1 } }
          - { Id: requests, Status: Enabled, Prefix: requests/, ExpirationInDays: 1, NoncurrentVersionExpiration: { NoncurrentDays: 1 } }
          - { Id: answers, Status: Enabled, Prefix: answers/, ExpirationInDays: 1, NoncurrentVersionExpiration: { NoncurrentDays: 1 } }
          - { Id: broken-uploads, Status: Enabled, AbortIncompleteMultipartUpload: { DaysAfterInitiation: 7 } }
      NotificationConfiguration:
        # Filtered, so that what the deployer writes under status/, answers/ and kept/ does not call it.
        LambdaConfigurations:
          - Event: s3:ObjectCreated:*
            Function: !Ref UploadAlias
            Filter: { S3Key: { Rules: [{ Name: prefix, Value: stacks/ }] } }
          - Event: s3:ObjectCreated:*
            Function: !Ref UploadAlias
            Filter: { S3Key: { Rules: [{ Name: prefix, Value: functions/ }] } }
          - Event: s3:ObjectCreated:*
            Function: !Ref UploadAlias
            Filter: { S3Key: { Rules: [{ Name: prefix, Value: apps/ }] } }
          - Event: s3:ObjectCreated:*
            Function: !Ref UploadAlias
            Filter: { S3Key: { Rules: [{ Name: prefix, Value: self/ }] } }
          - Event: s3:ObjectCreated:*
            Function: !Ref UploadAlias
            Filter: { S3Key: { Rules: [{ Name: prefix, Value: requests/ }] } }

  StateBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub ${AWS::StackName}-state-${AWS::AccountId}-${AWS::Region}
      VersioningConfiguration: { Status: Enabled }
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        { BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true }
      LifecycleConfiguration:
        Rules:
          # S3 refuses rules that expire the same keys, so no prefix here contains another.
          - { Id: old-journals, Status: Enabled, Prefix: targets/, NoncurrentVersionExpiration: { NoncurrentDays: 7 }, ExpiredObjectDeleteMarker: true }
          - { Id: old-policies, Status: Enabled, Prefix: policy.json, NoncurrentVersionExpiration: { NoncurrentDays: 7 } }
          - { Id: provider-records, Status: Enabled, Prefix: providers/resources/, NoncurrentVersionExpiration: { NoncurrentDays: 7 }, ExpiredObjectDeleteMarker: true }
          - { Id: provider-requests, Status: Enabled, Prefix: providers/requests/, ExpirationInDays: 7, NoncurrentVersionExpiration: { NoncurrentDays: 7 } }
          - { Id: transient, Status: Enabled, Prefix: transient/, ExpirationInDays: 1, NoncurrentVersionExpiration: { NoncurrentDays: 7 } }
          - { Id: build-cache, Status: Enabled, Prefix: cache/, ExpirationInDays: 30, NoncurrentVersionExpiration: { NoncurrentDays: 7 } }

  Fn::ForEach::BucketPolicies:
    - Bucket
    - [DropBucket, StateBucket]
    - ${Bucket}Policy:
        Type: AWS::S3::BucketPolicy
        Properties:
          Bucket: !Ref
            Ref: Bucket
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: RefusePlainHttp
                Effect: Deny
                Principal: "*"
                Action: s3:*
                Resource:
                  - Fn::GetAtt: [!Ref Bucket, Arn]
                  - Fn::Join: ["", [Fn::GetAtt: [!Ref Bucket, Arn], /*]]
                Condition:
                  Bool: { aws:SecureTransport: "false" }
                  # A request that never leaves its host needs no TLS. On AWS there is no such request.
                  NotIpAddress: { aws:SourceIp: 127.0.0.0/8 }
              - Sid: RefuseOtherDeployers
                Effect: Deny
                Principal: "*"
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  Fn::Join: ["", [Fn::GetAtt: [!Ref Bucket, Arn], /*]]
                Condition:
                  ArnLike: { aws:PrincipalArn: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/*/*" }
                  ArnNotLike: { aws:PrincipalArn: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/*" }
              # For `S3ObjectStorageMode: REFERENCE`. The state bucket has no keys with these prefixes.
              - Sid: LetLambdaReadReferencedCode
                Effect: Allow
                Principal: { Service: lambda.amazonaws.com }
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - Fn::Join: ["", [Fn::GetAtt: [!Ref Bucket, Arn], /stacks/*]]
                  - Fn::Join: ["", [Fn::GetAtt: [!Ref Bucket, Arn], /functions/*]]
                  - Fn::Join: ["", [Fn::GetAtt: [!Ref Bucket, Arn], /kept/*]]
                Condition:
                  ArnLike: { aws:SourceArn: !Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:*" }

  WakeQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-wake
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 86400
      VisibilityTimeout: 720 # Six times the function's timeout, as Lambda advises.
      RedrivePolicy: { deadLetterTargetArn: !GetAtt FailureQueue.Arn, maxReceiveCount: 3 }

  FailureQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-failures
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # One build, as a function for each trigger

  Fn::ForEach::Functions:
    - Trigger
    - [Upload, StackEvent, Schedule, Wake, Invoke, Provider]
    - ${Trigger}Logs:
        Type: AWS::Logs::LogGroup
        DeletionPolicy: Delete
        UpdateReplacePolicy: Delete
        Properties:
          LogGroupName: !Sub
            - /aws/lambda/${AWS::StackName}-${Name}
            - Name: !FindInMap [Triggers, !Ref Trigger, Name]
          RetentionInDays: 30
      ${Trigger}Function:
        Type: AWS::Lambda::Function
        Properties:
          FunctionName: !Sub
            - ${AWS::StackName}-${Name}
            - Name: !FindInMap [Triggers, !Ref Trigger, Name]
          Description: !Sub hotdrop build ${Build}
          Handler: !FindInMap [Triggers, !Ref Trigger, Handler]
          Role:
            Fn::GetAtt: [!Sub "${Trigger}Role", Arn]
          Runtime: provided.al2023
          Architectures: [!Ref Architecture]
          Code:
            S3Bucket: !Sub ${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}
            S3Key: !Ref PackageKey
          MemorySize: !Ref MemorySize
          Timeout: 120
          # A source, its dependencies and their package can each be 250 MB.
          EphemeralStorage: { Size: 2048 }
          # Wake-ups look like a loop to Lambda. The engine keeps a hop budget of its own.
          RecursiveLoop: Allow
          LoggingConfig:
            LogGroup: !Ref
              Fn::Sub: ${Trigger}Logs
          Environment:
            Variables:
              HOTDROP_NAME: !Ref AWS::StackName
              HOTDROP_DROP_BUCKET: !Sub ${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}
              HOTDROP_STATE_BUCKET: !Ref StateBucket
              HOTDROP_WAKE_QUEUE: !Ref WakeQueue
              HOTDROP_BUILD_PROJECT: !Ref BuildProject
              HOTDROP_EXECUTION_ROLE: !GetAtt ExecutionRole.Arn
              HOTDROP_PROVIDERS: !Join [",", !Ref ProviderArns]
              HOTDROP_HOTSWAP_TYPES: !Ref HotswapTypes
              HOTDROP_TOPIC: !Ref Topic
      ${Trigger}Version:
        Type: AWS::Lambda::Version
        Properties:
          FunctionName: !Ref
            Fn::Sub: ${Trigger}Function
          CodeSha256: !Ref PackageSha256
          Description: !Sub hotdrop build ${Build}
      ${Trigger}Alias:
        Type: AWS::Lambda::Alias
        Properties:
          Name: live
          FunctionName: !Ref
            Fn::Sub: ${Trigger}Function
          FunctionVersion:
            Fn::GetAtt: [!Sub "${Trigger}Version", Version]

  # Source builds. Each brings its own image and buildspec, and reaches S3 by pre-signed URLs alone.

  BuildLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/codebuild/${AWS::StackName}-builds
      RetentionInDays: 30

  BuildProject:
    Type: AWS::CodeBuild::Project
    Properties:
      Name: !Sub ${AWS::StackName}-builds
      ServiceRole: !GetAtt BuildRole.Arn
      Source: { Type: NO_SOURCE, BuildSpec: '{"version": "0.2", "phases": {"build": {"commands": ["exit 1"]}}}' }
      Artifacts: { Type: NO_ARTIFACTS }
      Environment: { Type: LINUX_CONTAINER, ComputeType: BUILD_GENERAL1_SMALL, Image: aws/codebuild/standard:7.0 }
      LogsConfig: { CloudWatchLogs: { Status: ENABLED, GroupName: !Ref BuildLogs } }
      TimeoutInMinutes: 30
      QueuedTimeoutInMinutes: 20

  # Triggers

  UploadPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref UploadAlias
      Action: lambda:InvokeFunction
      Principal: s3.amazonaws.com
      SourceAccount: !Ref AWS::AccountId
      SourceArn: !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}

  NudgeRule:
    Type: AWS::Events::Rule
    Properties:
      Description: An uploader has made a drop, and does not wait for S3 to say so.
      EventPattern:
        source: [!Sub "hotdrop.nudge.${AWS::StackName}"]
      Targets: [{ Id: deployer, Arn: !Ref UploadAlias }]

  NudgePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref UploadAlias
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt NudgeRule.Arn

  StackStatusRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A stack operation has ended, has begun to clean up, or is being rolled back.
      EventPattern:
        source: [aws.cloudformation]
        detail-type: [CloudFormation Stack Status Change]
        detail:
          status-details:
            status: [{ suffix: _COMPLETE }, { suffix: _FAILED }, { suffix: _CLEANUP_IN_PROGRESS }, UPDATE_ROLLBACK_IN_PROGRESS]
      Targets: [{ Id: deployer, Arn: !Ref StackEventAlias }]

  StackDriftRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A drift detection has ended.
      EventPattern:
        source: [aws.cloudformation]
        detail-type: [CloudFormation Drift Detection Status Change]
        detail: { status-details: { detection-status: [DETECTION_COMPLETE, DETECTION_FAILED] } }
      Targets: [{ Id: deployer, Arn: !Ref StackEventAlias }]

  BuildRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A source build has ended.
      EventPattern:
        source: [aws.codebuild]
        detail-type: [CodeBuild Build State Change]
        detail: { project-name: [!Ref BuildProject], build-status: [{ anything-but: IN_PROGRESS }] }
      Targets: [{ Id: deployer, Arn: !Ref StackEventAlias }]

  ImageRule:
    Type: AWS::Events::Rule
    Properties:
      Description: An image has been pushed, to a tag that a target may follow.
      EventPattern:
        source: [aws.ecr]
        detail-type: [ECR Image Action]
        detail: { action-type: [PUSH], result: [SUCCESS] }
      Targets: [{ Id: deployer, Arn: !Ref StackEventAlias }]

  ScheduleRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Look for lost events, stalled deployments and drift.
      ScheduleExpression: !Ref Schedule
      Targets: [{ Id: deployer, Arn: !Ref ScheduleAlias }]

  Fn::ForEach::EventPermissions:
    - Rule
    - [StackStatus, StackDrift, Build, Image]
    - ${Rule}Permission:
        Type: AWS::Lambda::Permission
        Properties:
          FunctionName: !Ref StackEventAlias
          Action: lambda:InvokeFunction
          Principal: events.amazonaws.com
          SourceArn:
            Fn::GetAtt: [!Sub "${Rule}Rule", Arn]

  SchedulePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ScheduleAlias
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ScheduleRule.Arn

  WakeMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt WakeQueue.Arn
      FunctionName: !Ref WakeAlias
      BatchSize: 1 # So that one target holds up no other.
      FunctionResponseTypes: [ReportBatchItemFailures]

  Fn::ForEach::FailureDestinations:
    - Trigger
    - [Upload, StackEvent, Schedule]
    - ${Trigger}Failures:
        Type: AWS::Lambda::EventInvokeConfig
        Properties:
          FunctionName: !Ref
            Fn::Sub: ${Trigger}Function
          # The alias's name, taken from its ARN so that the alias is made first.
          Qualifier: !Select [7, !Split [":", !Ref { Fn::Sub: "${Trigger}Alias" }]]
          MaximumRetryAttempts: 2
          DestinationConfig: { OnFailure: { Destination: !GetAtt FailureQueue.Arn } }

  # Watching it. The alarms have no actions: route their events from the default bus.

  FailedEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-failed-events
      AlarmDescription: An event could not be handled. Run `hotdrop doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt FailureQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching

  Fn::ForEach::Alarms:
    - Metric
    - [NeedsAttention, DriftedResources, UnsettledAge]
    - ${Metric}Alarm:
        Type: AWS::CloudWatch::Alarm
        Properties:
          AlarmName: !Sub ${AWS::StackName}-${Metric}
          AlarmDescription: !FindInMap [Alarms, !Ref Metric, Meaning]
          Namespace: hotdrop
          MetricName: !Ref Metric
          Dimensions: [{ Name: Deployer, Value: !Ref AWS::StackName }]
          Statistic: Maximum
          Period: 900
          EvaluationPeriods: 1
          ComparisonOperator: GreaterThanThreshold
          Threshold: !FindInMap [Alarms, !Ref Metric, Above]
          TreatMissingData: notBreaching

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Seconds from drop to live", "region": "${AWS::Region}", "stat": "p50",
            "metrics": [["hotdrop", "DropToLive", "Deployer", "${AWS::StackName}", "Route", "hotswap"], ["...", "change_set"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Outcomes by route", "region": "${AWS::Region}", "stacked": true,
            "metrics": [[{"id": "outcomes", "expression": "SEARCH('{hotdrop,Deployer,Outcome,Route} Deployer=\"${AWS::StackName}\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Drifted resources of the worst target", "region": "${AWS::Region}", "stat": "Maximum",
            "metrics": [["hotdrop", "DriftedResources", "Deployer", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Seconds that the oldest release is unsettled", "region": "${AWS::Region}", "stat": "Maximum",
            "metrics": [["hotdrop", "UnsettledAge", "Deployer", "${AWS::StackName}"]]}}
        ]}

  # Rights

  HandlerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/
      Description: What every handler of hotdrop needs.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/${AWS::StackName}-*
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt WakeQueue.Arn, !GetAtt FailureQueue.Arn]
          - Effect: Allow
            Action: s3:ListBucket
            Resource:
              - !GetAtt StateBucket.Arn
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}

  EnginePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/
      Description: What a handler of hotdrop needs to continue any deployment.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Read
            Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion]
            Resource:
              - !Sub ${StateBucket.Arn}/*
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/*
              - !Sub arn:${AWS::Partition}:s3:::cdk-*-assets-${AWS::AccountId}-${AWS::Region}/*
          - Sid: ListVersions
            Effect: Allow
            Action: s3:ListBucketVersions
            Resource:
              - !GetAtt StateBucket.Arn
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}
          - Sid: Write
            Effect: Allow
            Action: s3:PutObject
            Resource:
              - !Sub ${StateBucket.Arn}/targets/*
              - !Sub ${StateBucket.Arn}/transient/*
              - !Sub ${StateBucket.Arn}/cache/*
              - !Sub ${StateBucket.Arn}/providers/*
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/status/*
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/answers/*
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/kept/*
          - Sid: CleanUp
            Effect: Allow
            Action: [s3:DeleteObject, s3:DeleteObjectVersion]
            Resource:
              - !Sub ${StateBucket.Arn}/targets/*
              - !Sub ${StateBucket.Arn}/cache/*
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/*
          - Sid: CopyCdkAssets
            Effect: Allow
            Action: [s3:PutObject, s3:ListBucket]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::cdk-*-assets-${AWS::AccountId}-${AWS::Region}
              - !Sub arn:${AWS::Partition}:s3:::cdk-*-assets-${AWS::AccountId}-${AWS::Region}/*
          - Sid: HotswapStateMachines
            Effect: Allow
            Action: [states:DescribeStateMachine, states:UpdateStateMachine]
            Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:*
          # These take no resource. What a request may change is up to the role that is passed with it.
          - !If
            - UsesCloudControl
            - Effect: Allow
              Action:
                - cloudformation:CancelResourceRequest
                - cloudformation:CreateResource
                - cloudformation:DeleteResource
                - cloudformation:DescribeType
                - cloudformation:GetResource
                - cloudformation:GetResourceRequestStatus
                - cloudformation:UpdateResource
              Resource: "*"
            - !Ref AWS::NoValue
          - !If
            - MayWriteGraphQlSchemas
            - { Effect: Allow, Action: [appsync:GetSchemaCreationStatus, appsync:StartSchemaCreation], Resource: "*" }
            - !Ref AWS::NoValue
          - !If
            - MayImportHttpApis
            - Effect: Allow
              Action: [apigateway:POST, apigateway:PUT]
              Resource:
                - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis/*
                - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/tags/*apis*
            - !Ref AWS::NoValue
          - Sid: Build
            Effect: Allow
            Action: [codebuild:BatchGetBuilds, codebuild:StartBuild, codebuild:StopBuild]
            Resource: !GetAtt BuildProject.Arn
          - Sid: UseTransforms
            Effect: Allow
            Action: cloudformation:CreateChangeSet
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/*
          - Sid: TagThroughChangeSets
            Effect: Allow
            Action: [cloudformation:TagResource, cloudformation:UntagResource]
            Resource: "*"
            Condition: { StringEquals: { cloudformation:CreateAction: [CreateChangeSet, ExecuteChangeSet] } }
          - Sid: ChooseCodeSigning
            Effect: Allow
            Action: lambda:PutFunctionCodeSigningConfig
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:code-signing-config:*
          - Sid: PassTheExecutionRole
            Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt ExecutionRole.Arn
          # AWS may check this for a state machine even where its update names no role.
          - Sid: PassOtherRoles
            Effect: Allow
            Action: iam:PassRole
            Resource: !Ref PassableRoleArns
            Condition: { StringEquals: { iam:PassedToService: [cloudformation.amazonaws.com, lambda.amazonaws.com, states.amazonaws.com] } }
          - Sid: NeverPassOurOwn
            Effect: Deny
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/*/own/*
          - Sid: LookUp
            Effect: Allow
            Action:
              - cloudformation:BatchDescribeTypeConfigurations
              - cloudformation:DescribeEvents
              - cloudformation:DescribeStackDriftDetectionStatus
              - cloudformation:DescribeStackResources
              - cloudformation:DescribeStacks
              - cloudformation:ListExports
              - cloudformation:ListImports
              - cloudformation:ListStacks
              - cloudwatch:DescribeAlarms
              - cloudwatch:GetMetricData
              - ecr:DescribeImages
              - ssm:GetParameter
              - ssm:GetParameters
              # Lambda checks these with the rights of whoever updates a function.
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVpcs
              - ec2:GetSecurityGroupsForVpc
              - ecr:BatchGetImage
              - ecr:GetDownloadUrlForLayer
              - elasticfilesystem:DescribeMountTargets
              - lambda:GetCodeSigningConfig
              - lambda:GetLayerVersion
              - s3files:ListMountTargets
            Resource: "*"
          - Sid: UseKeysOnlyThroughServices
            Effect: Allow
            Action: [kms:CreateGrant, kms:Decrypt, kms:DescribeKey, kms:Encrypt, kms:GenerateDataKey]
            Resource: "*"
            Condition:
              StringEquals:
                kms:ViaService:
                  - !Sub lambda.${AWS::Region}.amazonaws.com
                  - !Sub s3.${AWS::Region}.amazonaws.com
                  - !Sub sns.${AWS::Region}.amazonaws.com
                  - !Sub states.${AWS::Region}.amazonaws.com
          - !If [HasTopic, { Effect: Allow, Action: sns:Publish, Resource: !Ref Topic }, !Ref AWS::NoValue]
          - Sid: Announce
            Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default

  # Apart, since its lists of patterns could take one policy over IAM's size limit.
  TargetsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/
      Description: The stacks and functions that hotdrop may change.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Hotswap
            Effect: Allow
            Action:
              - lambda:CreateAlias
              - lambda:CreateFunction
              - lambda:DeleteAlias
              - lambda:DeleteFunction
              - lambda:DeleteFunctionCodeSigningConfig
              - lambda:DeleteFunctionConcurrency
              - lambda:DeleteLayerVersion
              - lambda:GetAlias
              - lambda:GetFunction
              - lambda:GetFunctionCodeSigningConfig
              - lambda:GetFunctionRecursionConfig
              - lambda:GetProvisionedConcurrencyConfig
              - lambda:GetRuntimeManagementConfig
              - lambda:InvokeFunction
              - lambda:ListAliases
              - lambda:ListTags
              - lambda:ListVersionsByFunction
              - lambda:PublishLayerVersion
              - lambda:PublishVersion
              - lambda:PutFunctionCodeSigningConfig
              - lambda:PutFunctionConcurrency
              - lambda:PutFunctionRecursionConfig
              - lambda:PutRuntimeManagementConfig
              - lambda:TagResource
              - lambda:UntagResource
              - lambda:UpdateAlias
              - lambda:UpdateFunctionCode
              - lambda:UpdateFunctionConfiguration
            Resource: !Ref FunctionArns
          - Sid: ReadCodeWhereverTemplatesKeepIt
            Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion]
            Resource: !Ref ReadableObjectArns
          - Sid: DriveStacks
            Effect: Allow
            Action:
              - cloudformation:CancelUpdateStack
              - cloudformation:ContinueUpdateRollback
              - cloudformation:CreateChangeSet
              - cloudformation:DeleteChangeSet
              - cloudformation:DeleteStack
              - cloudformation:DescribeChangeSet
              - cloudformation:DescribeStackEvents
              - cloudformation:DescribeStackResourceDrifts
              - cloudformation:DetectStackDrift
              - cloudformation:DetectStackResourceDrift
              - cloudformation:ExecuteChangeSet
              - cloudformation:GetStackPolicy
              - cloudformation:GetTemplate
              - cloudformation:ListStackResources
              - cloudformation:RollbackStack
              - cloudformation:UpdateTerminationProtection
            Resource: !Ref StackArns

  SelfPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/
      Description: What hotdrop needs to deploy itself, whichever other stacks and functions it may change.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: HotswapTheHandlers
            Effect: Allow
            Action:
              - lambda:DeleteFunction
              - lambda:GetAlias
              - lambda:GetFunction
              - lambda:GetProvisionedConcurrencyConfig
              - lambda:InvokeFunction
              - lambda:ListAliases
              - lambda:ListTags
              - lambda:ListVersionsByFunction
              - lambda:PublishVersion
              - lambda:TagResource
              - lambda:UntagResource
              - lambda:UpdateAlias
              - lambda:UpdateFunctionCode
              - lambda:UpdateFunctionConfiguration
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider:*
          - Sid: DriveTheStack
            Effect: Allow
            Action:
              - cloudformation:CancelUpdateStack
              - cloudformation:ContinueUpdateRollback
              - cloudformation:CreateChangeSet
              - cloudformation:DeleteChangeSet
              - cloudformation:DescribeChangeSet
              - cloudformation:DescribeStackEvents
              - cloudformation:DescribeStackResourceDrifts
              - cloudformation:DetectStackDrift
              - cloudformation:DetectStackResourceDrift
              - cloudformation:ExecuteChangeSet
              - cloudformation:GetStackPolicy
              - cloudformation:GetTemplate
              - cloudformation:ListStackResources
              - cloudformation:RollbackStack
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Sid: PassItsRole
            Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/self/*
          - Sid: UploadProofs
            Effect: Allow
            Action: s3:PutObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/self/proof/*

  Fn::ForEach::EventRoles:
    - Trigger
    - [Upload, StackEvent]
    - ${Trigger}Role:
        Type: AWS::IAM::Role
        Properties:
          Path: !Sub /hotdrop/${AWS::StackName}/own/
          AssumeRolePolicyDocument:
            Version: "2012-10-17"
            Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
          ManagedPolicyArns: [!Ref HandlerPolicy, !Ref EnginePolicy, !Ref TargetsPolicy, !Ref SelfPolicy]

  ScheduleRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/own/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      ManagedPolicyArns: [!Ref HandlerPolicy]

  WakeRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/own/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      ManagedPolicyArns: [!Ref HandlerPolicy, !Ref EnginePolicy, !Ref TargetsPolicy, !Ref SelfPolicy]
      Policies:
        - PolicyName: receive-wake-ups
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WakeQueue.Arn

  InvokeRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/own/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      ManagedPolicyArns: [!Ref HandlerPolicy, !Ref EnginePolicy, !Ref TargetsPolicy, !Ref SelfPolicy]
      Policies:
        - PolicyName: write-the-policy
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{ Effect: Allow, Action: s3:PutObject, Resource: !Sub "${StateBucket.Arn}/policy.json" }]

  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /hotdrop/${AWS::StackName}/own/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: call-providers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !Ref FunctionArns }
              - { Effect: Allow, Action: [s3:GetObject, s3:PutObject], Resource: !Sub "${StateBucket.Arn}/providers/*" }
              - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt StateBucket.Arn }
              - { Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt ProviderLogs.Arn }

  BuildRole:
    Type: AWS::IAM::Role
    Properties:
      Description: What a source build, and so users' code, may do.
      Path: !Sub /hotdrop/${AWS::StackName}/own/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: codebuild.amazonaws.com } }]
      Policies:
        - PolicyName: log-and-pull
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt BuildLogs.Arn
              - { Effect: Allow, Action: ecr:GetAuthorizationToken, Resource: "*" }
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/${AWS::StackName}-*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}-registry-*

  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      Description: What CloudFormation does for a template that is dropped on hotdrop.
      # Stacks keep naming their role after an uninstall, so the next install must make the same one.
      RoleName: !If [ExecutionRoleIsNamed, !Sub "${AWS::StackName}-execution-${AWS::Region}", !Ref AWS::NoValue]
      Path: !Sub /hotdrop/${AWS::StackName}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: cloudformation.amazonaws.com } }]
      ManagedPolicyArns: !Ref ExecutionPolicyArns
      Policies:
        - PolicyName: keep-off-the-deployer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadDroppedCode
                Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/*
              - Sid: UseProviders
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider:live
              - Effect: Deny
                NotAction: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider:*
              - Sid: ExpandTransforms
                Effect: Allow
                Action: cloudformation:CreateChangeSet
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/*
              - Sid: PassItselfToNestedStacks
                Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/*
              - Effect: Deny
                NotAction: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/*
              - Effect: Deny
                NotAction: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}
                  - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-drop-${AWS::AccountId}-${AWS::Region}/*
                  - !Sub ${StateBucket.Arn}/transient/*
              - Effect: Deny
                Action: "*"
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
                  - !GetAtt StateBucket.Arn
                  - !Sub ${StateBucket.Arn}/targets/*
                  - !Sub ${StateBucket.Arn}/policy.json
                  - !Sub ${StateBucket.Arn}/providers/*
                  - !GetAtt WakeQueue.Arn
                  - !GetAtt FailureQueue.Arn
                  - !Sub ${StateBucket.Arn}/cache/*
                  - !GetAtt BuildProject.Arn
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/own/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/hotdrop/${AWS::StackName}/self/*
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}-self-deploy-role/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/hotdrop/${AWS::StackName}/*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload:*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event:*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule:*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake:*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke:*
              # IAM judges a mapping by this key, so the denials on the functions' ARNs do not cover it.
              - Sid: FeedTheHandlersNoEvents
                Effect: Deny
                Action: [lambda:CreateEventSourceMapping, lambda:DeleteEventSourceMapping, lambda:UpdateEventSourceMapping]
                Resource: "*"
                Condition:
                  ArnLike:
                    lambda:FunctionArn:
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-upload:*
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stack-event:*
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule:*
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-wake:*
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-invoke:*
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider:*

Outputs:
  DropBucket:
    Description: Where builds are dropped.
    Value: !Ref DropBucket
  StateBucket:
    Description: Policy, releases and journals. Uploaders have no rights here.
    Value: !Ref StateBucket
  InvokeFunction:
    Description: Takes the command line's operations as JSON.
    Value: !Ref InvokeAlias
  Apps:
    Description: Where the releases of apps are dropped.
    Value: !Sub s3://${DropBucket}/apps/
  Requests:
    Description: Where callers with a role upload their commands. See `hotdrop access`.
    Value: !Sub s3://${DropBucket}/requests/
  ProviderServiceToken:
    Description: The `ServiceToken` of a provider's resource.
    Value: !Ref ProviderAlias
    Export: { Name: !Sub "${AWS::StackName}-ProviderServiceToken" }
  FailureQueue:
    Description: Events that could not be handled.
    Value: !Ref FailureQueue
