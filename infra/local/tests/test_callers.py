"""What a role with a narrow policy may do, and how S3 names the caller that wrote an object."""

import json
from typing import Any

import boto3
import pytest
from support import (
    ACCOUNT,
    TRUST,
    Cloud,
    Json,
    answering,
    call_in_cbor,
    eventually,
    refused,
    unique,
    zipped,
)

CALLING = """
import boto3, botocore.exceptions
def handler(event, context):
    try:
        getattr(boto3.client(event["service"]), event["operation"])(**event["request"])
    except botocore.exceptions.ClientError as error:
        return error.response["Error"]["Code"]
    return "allowed"
"""
METRIC = {"Metric": {"Namespace": "AWS/Lambda", "MetricName": "Errors"}, "Period": 60}
METRIC_REQUEST = {
    "MetricDataQueries": [{"Id": "q", "MetricStat": METRIC | {"Stat": "Sum"}}],
    "StartTime": 1_700_000_000,
    "EndTime": 1_700_000_600,
}


def new_role(cloud: Cloud, allowed: dict[str, str]) -> Json:
    iam, name = cloud.client("iam"), unique("role")
    by_account = TRUST["Statement"][0] | {"Principal": {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}}
    trust = json.dumps({"Statement": [*TRUST["Statement"], by_account]})
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]
    statements = [{"Effect": "Allow", "Action": a, "Resource": r} for a, r in allowed.items()]
    policy = json.dumps({"Statement": statements})
    iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy)
    return dict(role)


def assume(cloud: Cloud, role: Json) -> Any:
    keys = cloud.client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName="ci")["Credentials"]
    return boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])


def client(cloud: Cloud, session: Any, service: str) -> Any:
    return session.client(service, "us-east-1", endpoint_url=cloud.endpoint)


def calling_function(cloud: Cloud, role: Json) -> str:
    name = cloud.new_function(zipped("index.py", CALLING))
    cloud.functions.update_function_configuration(FunctionName=name, Role=role["Arn"])
    cloud.at_rest(name)
    return name


def test_a_role_is_denied_an_invocation(cloud: Cloud) -> None:
    name = cloud.new_function(answering("x"))
    arn = cloud.config(name)["FunctionArn"]
    functions = client(cloud, assume(cloud, new_role(cloud, {"lambda:Get*": arn})), "lambda")
    with pytest.raises(functions.exceptions.ClientError) as caught:
        functions.invoke(FunctionName=name)
    reply = caught.value.response
    assert reply["ResponseMetadata"]["HTTPStatusCode"] == 403
    assert reply["Error"]["Code"] == "AccessDeniedException"
    assert f"lambda:InvokeFunction on resource: {arn} because" in reply["Error"]["Message"]


def test_objects_are_judged_by_key(cloud: Cloud) -> None:
    arn = f"arn:aws:s3:::{cloud.bucket}"
    role = new_role(cloud, {"s3:PutObject": f"{arn}/in/*.zip", "s3:GetObject": f"{arn}/out/*"})
    s3 = client(cloud, assume(cloud, role), "s3")
    cloud.upload(b"", "out/a")
    s3.put_object(Bucket=cloud.bucket, Key="in/a/b.zip")
    s3.get_object(Bucket=cloud.bucket, Key="out/a")
    with refused("AccessDenied"):
        s3.put_object(Bucket=cloud.bucket, Key="in/a.txt")
    for key in ("in/a/b.zip", "out/missing"):
        with refused("AccessDenied"):
            s3.get_object(Bucket=cloud.bucket, Key=key)


def test_log_events_are_judged_by_group(cloud: Cloud) -> None:
    group = unique("/aws/lambda/a")
    arn = f"arn:aws:logs:us-east-1:{ACCOUNT}:log-group:{group}"
    for name in (group, f"{group}b"):
        cloud.client("logs").create_log_group(logGroupName=name)
    role = new_role(cloud, {"logs:FilterLogEvents": f"{arn}:*"})
    logs = client(cloud, assume(cloud, role), "logs")
    logs.filter_log_events(logGroupName=group)
    logs.filter_log_events(logGroupIdentifier=arn)
    with refused("AccessDeniedException", "logs:FilterLogEvents"):
        logs.filter_log_events(logGroupName=f"{group}b")


def test_metrics_are_judged_in_cbor(cloud: Cloud) -> None:
    alarms = f"arn:aws:cloudwatch:us-east-1:{ACCOUNT}:alarm:*"
    for resource, status in (("*", 200), (alarms, 403)):
        session = assume(cloud, new_role(cloud, {"cloudwatch:GetMetricData": resource}))
        assert call_in_cbor(cloud, session, "GetMetricData", METRIC_REQUEST)[0] == status


def test_topics_and_metrics_are_judged_for_sessions_and_functions(cloud: Cloud) -> None:
    mine, other = (cloud.client("sns").create_topic(Name=unique("t"))["TopicArn"] for _ in "ab")
    role = new_role(cloud, {"sns:Publish": mine})
    sns = client(cloud, assume(cloud, role), "sns")
    sns.publish(TopicArn=mine, Message="x")
    with refused("AuthorizationError"):
        sns.publish(TopicArn=other, Message="x")

    publisher = calling_function(cloud, role)
    reader = calling_function(cloud, new_role(cloud, {"cloudwatch:GetMetricData": "*"}))
    for topic, outcome in ((mine, "allowed"), (other, "AuthorizationError")):
        request = {"TopicArn": topic, "Message": "x"}
        answer = cloud.invoke(publisher, service="sns", operation="publish", request=request)
        assert answer == outcome
    read = {"service": "cloudwatch", "operation": "get_metric_data", "request": METRIC_REQUEST}
    assert cloud.invoke(reader, **read) == "allowed"
    assert cloud.invoke(publisher, **read).startswith("AccessDenied")


def test_a_notification_names_the_writer_and_the_version(cloud: Cloud) -> None:
    source = "import json\ndef handler(event, context): print(json.dumps(event['Records'][0]))"
    listener, bucket = cloud.new_function(zipped("index.py", source)), unique("bucket")
    cloud.s3.create_bucket(Bucket=bucket)
    cloud.s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    cloud.functions.add_permission(
        FunctionName=listener,
        StatementId="s3",
        Action="lambda:InvokeFunction",
        Principal="s3.amazonaws.com",
    )
    arn = cloud.config(listener)["FunctionArn"]
    target = {"LambdaFunctionArn": arn, "Events": ["s3:ObjectCreated:*"]}
    cloud.s3.put_bucket_notification_configuration(
        Bucket=bucket, NotificationConfiguration={"LambdaFunctionConfigurations": [target]}
    )
    iam, name = cloud.client("iam"), unique("user")
    user = iam.create_user(UserName=name)["User"]
    policy = {"Statement": [{"Effect": "Allow", "Action": "s3:PutObject", "Resource": "*"}]}
    iam.put_user_policy(UserName=name, PolicyName="own", PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(UserName=name)["AccessKey"]
    role = new_role(cloud, {"s3:PutObject": "*"})
    writer = calling_function(cloud, role)

    by_user, by_role = f"AWS:{user['UserId']}", f"AWS:{role['RoleId']}:ci"
    by_function = f"AWS:{role['RoleId']}:{writer}"
    for principal, session in (
        (by_user, boto3.Session(key["AccessKeyId"], key["SecretAccessKey"])),
        (by_role, assume(cloud, role)),
    ):
        client(cloud, session, "s3").put_object(Bucket=bucket, Key="k", Metadata={"by": principal})
    request = {"Bucket": bucket, "Key": "k", "Metadata": {"by": by_function}}
    assert cloud.invoke(writer, service="s3", operation="put_object", request=request) == "allowed"

    eventually(lambda: len(cloud.logs(listener)) == 3)
    for record in map(json.loads, cloud.logs(listener)):
        version = record["s3"]["object"]["versionId"]
        for read in (cloud.s3.head_object, cloud.s3.get_object):
            metadata = read(Bucket=bucket, Key="k", VersionId=version)["Metadata"]
            assert metadata == {"by": record["userIdentity"]["principalId"]}
