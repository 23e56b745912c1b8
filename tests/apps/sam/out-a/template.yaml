AWSTemplateFormatVersion: '2010-09-09'
Transform: AWS::Serverless-2016-10-31
Description: Two functions and a layer
Parameters:
  Greeting:
    Type: String
    Default: hello
Globals:
  Function:
    Runtime: python3.11
    Timeout: 10
    Environment:
      Variables:
        GREETING:
          Ref: Greeting
Resources:
  Shared:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: Shared
      CompatibleRuntimes:
      - python3.11
    Metadata:
      BuildMethod: python3.11
      SamResourceId: Shared
  Api:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: Api
      Handler: handler.handle
      AutoPublishAlias: live
      Layers:
      - Ref: Shared
    Metadata:
      SamResourceId: Api
  Worker:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: Worker
      Handler: worker.handle
    Metadata:
      SamResourceId: Worker
Outputs:
  ApiName:
    Value:
      Ref: Api
  WorkerName:
    Value:
      Ref: Worker
