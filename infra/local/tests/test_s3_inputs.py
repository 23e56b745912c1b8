"""Which S3 objects a stack operation reads again."""

import json
from typing import Any

from support import CAPABILITIES, Cloud, Json, answering, unique, zipped
from templates import changes, doomed, held, holding, nested


def test_an_overwritten_nested_template_is_deployed_and_rolled_back(cloud: Cloud) -> None:
    inner, outer = unique("inner"), unique("outer")

    def root(value: str, **more: Json) -> Json:
        child = holding(value, Inner=nested(cloud, inner, holding(value)))
        return {"Resources": {"Outer": nested(cloud, outer, child), **more}}

    stack = cloud.create(root("1"))
    child = cloud.physical_ids(stack)["Outer"]
    grandchild = cloud.physical_ids(child)["Inner"]

    def values() -> set[str]:
        return {held(cloud, child), held(cloud, grandchild)}

    proposal = cloud.propose(stack, root("1"))
    change = changes(proposal)["Outer"]
    assert (change["Action"], change["Replacement"]) == ("Modify", "False")
    assert change["Details"] == [
        {
            "Target": {"Attribute": "Properties", "RequiresRecreation": "Never"},
            "Evaluation": "Dynamic",
            "ChangeSource": "Automatic",
        }
    ]
    root("2")
    cloud.cfn.execute_change_set(ChangeSetName=proposal["ChangeSetId"])
    assert (cloud.outcome(stack), values()) == ("UPDATE_COMPLETE", {"2"})

    root("3")
    cloud.cfn.update_stack(StackName=stack, UsePreviousTemplate=True, Capabilities=CAPABILITIES)
    assert (cloud.outcome(stack), values()) == ("UPDATE_COMPLETE", {"3"})

    failing = root("4", Z=doomed(cloud, "")["Resources"]["Z"] | {"DependsOn": "Outer"})
    assert (cloud.update(stack, failing), values()) == ("UPDATE_ROLLBACK_COMPLETE", {"3"})
    nested(cloud, inner, doomed(cloud, "5"))
    cloud.cfn.update_stack(StackName=stack, UsePreviousTemplate=True, Capabilities=CAPABILITIES)
    assert (cloud.outcome(stack), values()) == ("UPDATE_ROLLBACK_COMPLETE", {"3"})


def test_a_nested_template_with_a_version_id_ignores_later_uploads(cloud: Cloud) -> None:
    key = unique("child")
    version = cloud.upload(json.dumps(holding("1")).encode(), key)["S3ObjectVersion"]
    child = nested(cloud, key, holding("2"))
    child["Properties"]["TemplateURL"] += f"?versionId={version}"
    stack = cloud.create(holding("a", Child=child))
    assert cloud.update(stack, holding("b", Child=child)) == "UPDATE_COMPLETE"
    assert held(cloud, cloud.physical_ids(stack)["Child"]) == "1"


def test_an_overwritten_snippet_is_deployed_at_every_level(cloud: Cloud) -> None:
    key = unique("snippet")
    include = {"Name": "AWS::Include", "Parameters": {"Location": f"s3://{cloud.bucket}/{key}"}}
    child = {"Resources": {"Fn::Transform": include}}
    root = {"Resources": {"Fn::Transform": include, "Child": nested(cloud, unique("c"), child)}}
    cloud.upload(json.dumps(holding("1")["Resources"]).encode(), key)
    stack = cloud.create(root)
    cloud.upload(json.dumps(holding("2")["Resources"]).encode(), key)
    assert cloud.update(stack, root) == "UPDATE_COMPLETE"
    assert held(cloud, stack) == held(cloud, cloud.physical_ids(stack)["Child"]) == "2"


def test_a_definition_is_read_only_when_its_location_changes(cloud: Cloud) -> None:
    key = unique("definition")

    def upload(comment: str) -> str:
        definition = {"Comment": comment, "StartAt": "A", "States": {"A": {"Type": "Succeed"}}}
        return str(cloud.upload(json.dumps(definition).encode(), key)["S3ObjectVersion"])

    def template(word: str, **version: str) -> Json:
        properties = {
            "RoleArn": cloud.role,
            "DefinitionS3Location": {"Bucket": cloud.bucket, "Key": key, **version},
            "DefinitionSubstitutions": {"Word": word},
        }
        machine = {"Type": "AWS::StepFunctions::StateMachine", "Properties": properties}
        return {"Resources": {"Machine": machine}}

    upload("first ${Word}")
    stack = cloud.create(template("a"))
    second = upload("second ${Word}")
    upload("third ${Word}")
    arn, machines = cloud.physical_ids(stack)["Machine"], cloud.client("stepfunctions")
    for update, comment in (
        (template("b"), "first b"),
        (template("b", Version=second), "second b"),
    ):
        assert cloud.update(stack, update) == "UPDATE_COMPLETE"
        definition = machines.describe_state_machine(stateMachineArn=arn)["definition"]
        assert json.loads(definition)["Comment"] == comment


def test_an_api_body_is_read_only_when_its_location_changes(cloud: Cloud) -> None:
    key = unique("body")

    def upload(path: str) -> str:
        body = f"openapi: 3.0.1\ninfo: {{title: api}}\npaths:\n  {path}:\n    get: {{}}\n"
        return str(cloud.upload(body.encode(), key)["S3ObjectVersion"])

    def template(description: str, **version: str) -> Json:
        location = {"Bucket": cloud.bucket, "Key": key, **version}
        properties = {"Name": key, "Description": description, "BodyS3Location": location}
        return {
            "Resources": {"Api": {"Type": "AWS::ApiGateway::RestApi", "Properties": properties}}
        }

    upload("/first")
    stack = cloud.create(template("a"))
    second = upload("/second")
    upload("/third")
    for update, path in ((template("b"), "/first"), (template("b", Version=second), "/second")):
        assert cloud.update(stack, update) == "UPDATE_COMPLETE"
        api = cloud.physical_ids(stack)["Api"]
        resources = cloud.client("apigateway").get_resources(restApiId=api)["items"]
        assert {resource["path"] for resource in resources} == {"/", path}


def test_overwritten_code_and_layers_are_not_read_again(cloud: Cloud) -> None:
    code, content = (
        {"S3Bucket": cloud.bucket, "S3Key": cloud.upload(package)["S3Key"]}
        for package in (answering("first"), zipped("python/a.py", ""))
    )

    def root(**settings: Any) -> Json:
        layer = {"Type": "AWS::Lambda::LayerVersion", "Properties": {"Content": content}}
        function = cloud.function_resource(code, Layers=[{"Ref": "Layer"}], **settings)
        child = {"Resources": {"Layer": layer, "Fn": function}}
        return {"Resources": {"Child": nested(cloud, f"{code['S3Key']}.json", child)}}

    stack = cloud.create(root())
    child = cloud.physical_ids(stack)["Child"]
    ids = cloud.physical_ids(child)
    cloud.upload(answering("second"), code["S3Key"])
    cloud.upload(zipped("python/b.py", ""), content["S3Key"])
    assert cloud.update(stack, root(Timeout=9)) == "UPDATE_COMPLETE"
    assert (cloud.invoke(ids["Fn"]), cloud.config(ids["Fn"])["Timeout"]) == ("first", 9)
    assert cloud.physical_ids(child) == ids
