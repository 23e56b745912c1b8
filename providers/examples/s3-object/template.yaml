# hotdrop push providers/examples/s3-object/template.yaml --target settings \
#   --parameter ProviderServiceToken=<the output of the deployer's stack>
#
# Push it again with `--parameter Banner=Sale`, and the file is hotswapped.
Transform: AWS::Serverless-2016-10-31
Description: A settings file in a bucket, kept there by a provider

Parameters:
  ProviderServiceToken:
    Type: String
  Banner:
    Type: String
    Default: Welcome

Resources:
  Site:
    Type: AWS::S3::Bucket

  ObjectProvider:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.13
      Handler: s3_object.handler
      CodeUri: src
      Timeout: 30
      Policies:
        - S3CrudPolicy:
            BucketName: !Ref Site

  Settings:
    Type: Custom::S3Object
    Properties:
      ServiceToken: !Ref ProviderServiceToken
      Provider: !GetAtt ObjectProvider.Arn
      Bucket: !Ref Site
      Key: settings.json
      Body: !Sub '{"banner": "${Banner}"}'

Outputs:
  SettingsUri:
    Value: !GetAtt Settings.Uri
