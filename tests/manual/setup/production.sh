# The policy, topic and role that the guide assumes.
python3 - <<'END'
import json, boto3
def document(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})
iam = boto3.client("iam")
actions = ["cloudformation:*", "iam:*", "lambda:*", "s3:Get*"]
iam.create_policy(PolicyName="deploy-orders", PolicyDocument=document(Action=actions, Resource="*"))
trust = document(Action="sts:AssumeRole", Principal={"AWS": "arn:aws:iam::000000000000:root"})
iam.create_role(RoleName="review-orders", AssumeRolePolicyDocument=trust)
boto3.client("sns").create_topic(Name="deploys")
END
POLICY_ARN=arn:aws:iam::000000000000:policy/deploy-orders
TOPIC_ARN=arn:aws:sns:us-east-1:000000000000:deploys

# A project with an earlier release to roll back to, and a branch that fails its probe.
mkdir api
cat > template.yaml <<'END'
Transform: AWS::Serverless-2016-10-31
Parameters:
  Database: { Type: String, Default: postgres://orders }
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: orders-Api
      CodeUri: api
      Handler: index.handler
      Runtime: python3.13
      AutoPublishAlias: live
      Environment: { Variables: { DATABASE: !Ref Database } }
END
commit_handler() {
  printf 'import os\ndef handler(event, context):\n    %s\n' "$1" > api/index.py
  git add .
  git -c user.name=dev -c user.email=dev@example.com commit -qm "Change the handler"
}
git init -q -b main
commit_handler 'return {"statusCode": 200}'
hotdrop push template.yaml --target orders
commit_handler 'return {"statusCode": 200, "body": "ok"}'
git switch -qc new-checkout
commit_handler 'url = os.environ["DATABASE"]; print("connecting to", url); raise RuntimeError(f"no database at {url}")'
git switch -q main
