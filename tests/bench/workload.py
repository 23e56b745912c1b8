"""The function that every tool deploys, and stacks of it."""

import base64
import hashlib
import io
import secrets
import zipfile
from dataclasses import dataclass

from bench.results import Json

ALIAS = "live"
SETTINGS = {"Runtime": "python3.11", "Handler": "index.handler"}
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
ROLE = {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": TRUST}}


@dataclass(frozen=True)
class Build:
    """Code that answers with its label."""

    label: str
    source: str
    package: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.package).hexdigest()

    @property
    def code_sha256(self) -> str:
        """The digest as Lambda shows it."""
        return base64.b64encode(bytes.fromhex(self.digest)).decode()


def new_build(ballast: int = 0) -> Build:
    """`ballast` is a number of bytes that do not compress."""
    label = secrets.token_hex(4)
    source = f'def handler(event, context):\n    return {{"build": "{label}"}}\n'
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("index.py", source)
        if ballast:
            archive.writestr("ballast", secrets.token_bytes(ballast))
    return Build(label, source, package.getvalue())


@dataclass(frozen=True)
class Stack:
    name: str
    size: int = 1

    @property
    def target(self) -> str:
        return f"stacks/{self.name}"

    @property
    def logical_ids(self) -> list[str]:
        return [f"Api{index}" for index in range(self.size)]

    @property
    def functions(self) -> list[str]:
        return [f"{self.name}-{logical_id}" for logical_id in self.logical_ids]

    def template(self, bucket: str, key: str, build: Build) -> Json:
        return self.template_with({"S3Bucket": bucket, "S3Key": key}, build)

    def template_with(self, code: Json | str, build: Build) -> Json:
        """As the CDK writes it: new code comes with a Version under a new logical id."""
        resources: Json = {"Role": ROLE}
        for logical_id, name in zip(self.logical_ids, self.functions, strict=True):
            function, version = {"Ref": logical_id}, f"{logical_id}Version{build.label}"
            resources[logical_id] = {
                "Type": "AWS::Lambda::Function",
                "Properties": {
                    "FunctionName": name,
                    "Role": {"Fn::GetAtt": ["Role", "Arn"]},
                    "Code": code,
                    **SETTINGS,
                },
            }
            resources[version] = {
                "Type": "AWS::Lambda::Version",
                "Properties": {"FunctionName": function},
            }
            resources[f"{logical_id}Alias"] = {
                "Type": "AWS::Lambda::Alias",
                "Properties": {
                    "Name": ALIAS,
                    "FunctionName": function,
                    "FunctionVersion": {"Fn::GetAtt": [version, "Version"]},
                },
            }
        return {"Resources": resources}

    def sam_template(self, code: str) -> Json:
        """Of the first function. For a folder, `SkipBuild` keeps `sam sync` from building it."""
        properties = {
            "FunctionName": self.functions[0],
            "Role": {"Fn::GetAtt": ["Role", "Arn"]},
            "CodeUri": code,
            "AutoPublishAlias": ALIAS,
            **SETTINGS,
        }
        function: Json = {"Type": "AWS::Serverless::Function", "Properties": properties}
        if not code.endswith(".zip"):
            function["Metadata"] = {"SkipBuild": True}
        return {
            "Transform": "AWS::Serverless-2016-10-31",
            "Resources": {"Role": ROLE, self.logical_ids[0]: function},
        }
