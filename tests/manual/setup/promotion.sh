# Two profiles. The local cloud takes an access key of twelve digits as that account's.
mkdir ~/.aws api
cat > ~/.aws/credentials <<'END'
[dev]
aws_access_key_id = test
aws_secret_access_key = test
[prod]
aws_access_key_id = 444455556666
aws_secret_access_key = test
END

cat > template.yaml <<'END'
Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage: { Type: String }
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: api
      Handler: index.handler
      Runtime: python3.13
      AutoPublishAlias: live
      Environment: { Variables: { STAGE: !Ref Stage } }
END
echo 'def handler(event, context): return {"statusCode": 200}' > api/index.py
git init -q -b main
git add .
git -c user.name=dev -c user.email=dev@example.com commit -qm "Add the API"
