# A bootstrapped account, and a CDK app whose synthesis is recorded.
python3 - <<'END'
import boto3
boto3.client("s3").create_bucket(Bucket="cdk-hnb659fds-assets-000000000000-us-east-1")
boto3.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="32", Type="String")
END
cdk() { cp -R "$REPO/tests/apps/cdk/out-a" cdk.out; }
