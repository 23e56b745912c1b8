"""Small templates that the stack tests share, and ways to read what they made."""

import json

from support import Cloud, Json


def holding(value: str, **more: Json) -> Json:
    properties = {"Type": "String", "Value": value}
    return {"Resources": {"A": {"Type": "AWS::SSM::Parameter", "Properties": properties}, **more}}


def doomed(cloud: Cloud, value: str) -> Json:
    """A template whose last resource fails."""
    return holding(value, Z=cloud.function_resource({"S3Bucket": cloud.bucket, "S3Key": "none"}))


def held(cloud: Cloud, stack: str) -> str:
    name = cloud.physical_ids(stack)["A"]
    return str(cloud.client("ssm").get_parameter(Name=name)["Parameter"]["Value"])


def nested(cloud: Cloud, key: str, template: Json, **properties: Json) -> Json:
    """Uploads `template` to `key`, and returns a nested stack resource that names that key."""
    cloud.upload(json.dumps(template).encode(), key)
    url = f"{cloud.endpoint}/{cloud.bucket}/{key}"
    return {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url, **properties}}


def changes(change_set: Json) -> dict[str, Json]:
    listed = (change["ResourceChange"] for change in change_set["Changes"])
    return {change["LogicalResourceId"]: change for change in listed}
