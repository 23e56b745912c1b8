"""Does to the local cloud what SAM, the CDK, Serverless Framework and Terraform would do.

Each argument names one step. The stacks of SAM and the CDK come from those tools' recorded output
in tests/apps. The Serverless package is a minimal one in the form of `serverless package`.
"""

import io
import json
import os
import sys
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import boto3

APPS = Path(__file__).resolve().parents[2] / "apps"
CDK_BUCKET = "cdk-hnb659fds-assets-000000000000-us-east-1"
TRUST = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Action": "sts:AssumeRole",
            "Principal": {"Service": "lambda.amazonaws.com"},
        }
    ],
}


@cache
def client(service: Any) -> Any:
    return boto3.client(service, endpoint_url=os.environ["AWS_ENDPOINT_URL"])


def zip_of(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def zip_of_folder(folder: Path) -> bytes:
    return zip_of({str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*.py")})


def zip_that_returns(word: str) -> bytes:
    return zip_of({"index.py": f"def handler(event, context): return {word!r}\n"})


def create_stack(name: str, template: str, **tags: str) -> None:
    stacks = client("cloudformation")
    stacks.create_stack(
        StackName=name,
        TemplateBody=template,
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
    )
    polling = {"Delay": 0.1, "MaxAttempts": 600}
    stacks.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig=polling)


def sam_deploy() -> None:
    build = APPS / "sam/out-a"
    template = (build / "template.yaml").read_text()
    client("s3").create_bucket(Bucket="sam-artifacts")
    for name in ("Api", "Shared", "Worker"):
        client("s3").put_object(Bucket="sam-artifacts", Key=name, Body=zip_of_folder(build / name))
        template = template.replace(f"Uri: {name}\n", f"Uri: s3://sam-artifacts/{name}\n")
    create_stack("orders-prod", template)


def cdk_bootstrap() -> None:
    client("s3").create_bucket(Bucket=CDK_BUCKET)
    client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="32", Type="String")


def cdk_deploy() -> None:
    assembly = APPS / "cdk/out-a"
    for asset in json.loads((assembly / "shop-api.assets.json").read_text())["files"].values():
        source = assembly / asset["source"]["path"]
        body = zip_of_folder(source) if source.is_dir() else source.read_bytes()
        for destination in asset["destinations"].values():
            client("s3").put_object(Bucket=CDK_BUCKET, Key=destination["objectKey"], Body=body)
    create_stack("shop-queues", (assembly / "shop-queues.template.json").read_text())
    create_stack("shop-api", (assembly / "shop-api.template.json").read_text(), team="shop")


def serverless_template(directory: str) -> str:
    function = {
        "Runtime": "python3.13",
        "Handler": "index.handler",
        "Role": {"Fn::GetAtt": ["IamRoleLambdaExecution", "Arn"]},
        "Code": {"S3Bucket": "billing-deployments", "S3Key": f"{directory}/billing.zip"},
    }
    role = {"AssumeRolePolicyDocument": TRUST}
    resources = {
        "IamRoleLambdaExecution": {"Type": "AWS::IAM::Role", "Properties": role},
        "ChargeLambdaFunction": {"Type": "AWS::Lambda::Function", "Properties": function},
    }
    return json.dumps({"Resources": resources})


def serverless_package() -> None:
    directory, folder = "serverless/billing/prod/2", Path(".serverless")
    state = {
        "service": {"service": "billing", "provider": {"region": "us-east-1"}},
        "package": {"artifactDirectoryName": directory},
    }
    folder.mkdir()
    (folder / "billing.zip").write_bytes(zip_that_returns("new"))
    template = serverless_template(directory)
    (folder / "cloudformation-template-update-stack.json").write_text(template)
    (folder / "serverless-state.json").write_text(json.dumps(state))


def serverless_deploy() -> None:
    directory, bucket = "serverless/billing/prod/1", "billing-deployments"
    client("s3").create_bucket(Bucket=bucket)
    body = zip_that_returns("old")
    client("s3").put_object(Bucket=bucket, Key=f"{directory}/billing.zip", Body=body)
    create_stack("billing-prod", serverless_template(directory), STAGE="prod")


def create_function(name: str) -> None:
    """Creates a published function with the alias `live`, and the role `thumbnails`."""
    trust = json.dumps(TRUST)
    role = client("iam").create_role(RoleName="thumbnails", AssumeRolePolicyDocument=trust)
    client("lambda").create_function(
        FunctionName=name,
        Role=role["Role"]["Arn"],
        Runtime="python3.13",
        Handler="index.handler",
        Code={"ZipFile": zip_that_returns("old")},
        Publish=True,
    )
    polling = {"Delay": 0.1, "MaxAttempts": 600}
    client("lambda").get_waiter("function_active_v2").wait(FunctionName=name, WaiterConfig=polling)
    client("lambda").create_alias(FunctionName=name, Name="live", FunctionVersion="1")


STEPS: dict[str, Callable[[], None]] = {
    "sam-deploy": sam_deploy,
    "cdk-bootstrap": cdk_bootstrap,
    "cdk-deploy": cdk_deploy,
    "serverless-package": serverless_package,
    "serverless-deploy": serverless_deploy,
    "create-thumbnails": lambda: create_function("thumbnails"),
    "create-resize": lambda: create_function("resize"),
}

if __name__ == "__main__":
    for step in sys.argv[1:]:
        STEPS[step]()
