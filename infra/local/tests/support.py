"""A user's view of a running local cloud: SDK clients, the `/_local/` endpoints, and waits."""

import http.client
import io
import json
import os
import subprocess
import sys
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import boto3
import cbor2
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import ClientError

Json = dict[str, Any]
T = TypeVar("T")

ACCOUNT = "000000000000"
CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]
TRUST = {
    "Statement": [
        {
            "Effect": "Allow",
            "Principal": {"Service": "lambda.amazonaws.com"},
            "Action": "sts:AssumeRole",
        }
    ]
}


def unique(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def zipped(name: str, text: str) -> bytes:
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), text)
    return package.getvalue()


def answering(value: str) -> bytes:
    """The package of a Python function that sleeps if asked to, and returns `value`."""
    source = f"import time\ndef handler(e, c):\n  time.sleep(e.get('sleep', 0))\n  return {value!r}"
    return zipped("index.py", source)


def eventually(check: Callable[[], T | None], seconds: float = 20) -> T:
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return value


@contextmanager
def refused(code: str, message: str = "") -> Iterator[None]:
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code
    assert message in caught.value.response["Error"]["Message"]


def fetch(
    method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
    try:
        connection.request(method, "/" + url.split("/", 3)[3], body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def launch(*options: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "localcloud", *options],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent), "PRIVATE": "x"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def _retry_throttles(response: Any, **_: Any) -> float | None:
    return 0.07 if response and response[0].status_code == 429 else None


class Cloud:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self._session = boto3.Session("test", "test", region_name="us-east-1")
        self.functions = self.client("lambda")
        self.functions.meta.events.register("needs-retry.lambda", _retry_throttles)
        self.s3 = self.client("s3")
        self.sqs = self.client("sqs")
        self.cfn = self.client("cloudformation")
        role = self.client("iam").create_role(
            RoleName=unique("role"), AssumeRolePolicyDocument=json.dumps(TRUST)
        )
        self.role = role["Role"]["Arn"]
        self.bucket = unique("code")
        self.s3.create_bucket(Bucket=self.bucket)
        self.s3.put_bucket_versioning(
            Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"}
        )

    def client(self, service: str) -> Any:
        """A client that never retries, so that a test sees each fault."""
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        return self._session.client(service, endpoint_url=self.endpoint, config=config)

    def local(self, method: str, path: str, document: Any = None, status: int = 200) -> Any:
        body = None if document is None else json.dumps(document).encode()
        answer = fetch(method, f"{self.endpoint}/_local/{path}", body)
        assert answer[0] == status, answer
        return json.loads(answer[1])

    def fault(self, effect: Json, skip: int = 0, times: int | None = 1, **match: str) -> str:
        rule = {"match": match, "skip": skip, "times": times, "effect": effect}
        return str(self.local("POST", "faults", rule)["id"])

    def calls(self, resource: str) -> list[Json]:
        return [c for c in self.local("GET", "calls")["calls"] if c["resource"] == resource]

    def logs(self, function: str) -> list[str]:
        return [e["line"] for e in self.local("GET", "logs")["logs"] if e["function"] == function]

    def upload(self, body: bytes, key: str = "") -> Json:
        """Stores an object, and returns it as a function's `Code`."""
        key = key or unique("key")
        version = self.s3.put_object(Bucket=self.bucket, Key=key, Body=body)["VersionId"]
        return {"S3Bucket": self.bucket, "S3Key": key, "S3ObjectVersion": version}

    def new_function(self, package: bytes, **settings: Any) -> str:
        name = unique("fn")
        settings = {"Runtime": "python3.13", "Handler": "index.handler", "Timeout": 20} | settings
        self.functions.create_function(
            FunctionName=name, Role=self.role, Code={"ZipFile": package}, **settings
        )
        self.at_rest(name)
        return name

    def config(self, name: str) -> Json:
        return dict(self.functions.get_function(FunctionName=name)["Configuration"])

    def at_rest(self, name: str) -> Json:
        eventually(lambda: self.config(name).get("LastUpdateStatus") in ("Successful", "Failed"))
        return self.config(name)

    def invoke(self, name: str, **event: Any) -> Any:
        reply = self.functions.invoke(FunctionName=name, Payload=json.dumps(event))
        return json.load(reply["Payload"])

    def function_resource(self, code: Json, **properties: Any) -> Json:
        basics = {"Runtime": "python3.13", "Handler": "index.handler", "Role": self.role}
        return {"Type": "AWS::Lambda::Function", "Properties": basics | {"Code": code} | properties}

    def create(self, template: Json, **options: Any) -> str:
        name = unique("stack")
        self.cfn.create_stack(
            StackName=name, TemplateBody=json.dumps(template), Capabilities=CAPABILITIES, **options
        )
        assert self.outcome(name) == "CREATE_COMPLETE", self.failures(name)
        return name

    def propose(self, stack: str, template: Json, **options: Any) -> Json:
        arn = self.cfn.create_change_set(
            StackName=stack,
            ChangeSetName=unique("set"),
            TemplateBody=json.dumps(template),
            Capabilities=CAPABILITIES,
            **options,
        )["Id"]

        def describe() -> Json:
            return dict(self.cfn.describe_change_set(ChangeSetName=arn))

        eventually(lambda: describe()["Status"] != "CREATE_IN_PROGRESS")
        return describe()

    def begin_update(self, stack: str, template: Json, **options: Any) -> None:
        arn = self.propose(stack, template, **options)["ChangeSetId"]
        self.cfn.execute_change_set(ChangeSetName=arn)

    def update(self, stack: str, template: Json, **options: Any) -> str:
        self.begin_update(stack, template, **options)
        return self.outcome(stack)

    def stack(self, name: str) -> Json:
        return dict(self.cfn.describe_stacks(StackName=name)["Stacks"][0])

    def outcome(self, stack: str) -> str:
        eventually(lambda: not self.stack(stack)["StackStatus"].endswith("_IN_PROGRESS"))
        return str(self.stack(stack)["StackStatus"])

    def failures(self, stack: str) -> str:
        events = self.cfn.describe_stack_events(StackName=stack)["StackEvents"]
        return " ".join(
            e["ResourceStatusReason"] for e in events if "FAILED" in e["ResourceStatus"]
        )

    def physical_ids(self, stack: str) -> dict[str, str]:
        resources = self.cfn.list_stack_resources(StackName=stack)["StackResourceSummaries"]
        return {r["LogicalResourceId"]: r["PhysicalResourceId"] for r in resources}


def call_in_cbor(cloud: Cloud, session: Any, operation: str, members: Json) -> tuple[int, bytes]:
    """Calls CloudWatch in the protocol of the Rust SDK, whichever one boto3 prefers."""
    url = f"{cloud.endpoint}/service/GraniteServiceVersion20100801/operation/{operation}"
    body = cbor2.dumps(members, datetime_as_timestamp=True)
    headers = {"Content-Type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}
    request = AWSRequest("POST", url, headers | {"x-amzn-query-mode": "true"}, body)
    SigV4Auth(session.get_credentials(), "monitoring", "us-east-1").add_auth(request)
    return fetch("POST", url, body, dict(request.headers))
