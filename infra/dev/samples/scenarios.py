"""Stories that take a deployer through each kind of work. Each has a target of its own."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import apps
from apps import PROBED, QUEUE, with_resources
from target import Target, until

Story = Callable[[Target], None]


@dataclass(frozen=True)
class Scenario:
    story: Story
    policy: Mapping[str, object]


#: By target. No target's name starts another's, since faults are matched by that start.
SCENARIOS: dict[str, Scenario] = {}

REFUSAL = {"status": 400, "code": "ValidationError", "message": "Refused for the sample"}


def scenario(target: str, **policy: Any) -> Callable[[Story], Story]:
    def register(story: Story) -> Story:
        SCENARIOS[target] = Scenario(story, policy)
        return story

    return register


def create(stack: Target) -> None:
    stack.drop_template(stack.app("a")).succeeds()


def create_and_pin(stack: Target) -> None:
    create(stack)
    stack.drop_code("b").succeeds()


def deploy_elsewhere(stack: Target, action: str, template: apps.Template) -> None:
    """Creates or updates the stack as another tool would."""
    stacks = stack.sandbox.client("cloudformation")
    getattr(stacks, f"{action}_stack")(StackName=stack.name, TemplateBody=json.dumps(template))
    waiter = stacks.get_waiter(f"stack_{action}_complete")
    waiter.wait(StackName=stack.name, WaiterConfig={"Delay": 0.2, "MaxAttempts": 300})


def await_stage(stack: Target, stage: str) -> None:
    until(
        f"the stage {stage}", lambda: stage in (stack.state()["operation"] or {}).get("stage", "")
    )


@scenario("self")
def the_deployer_takes_a_template_in_two_halves(own: Target) -> None:
    own.run("import")
    template = own.sandbox.client("cloudformation").get_template(StackName="hotdrop")
    text = json.dumps(template["TemplateBody"])
    # The title needs a change set, and the memory size needs new versions.
    text = text.replace("Outcomes by route", "Outcomes").replace(": 1769", ": 2048")
    own.upload("template.json", text.encode()).succeeds()


@scenario("stacks/pin")
def a_pin_is_settled_and_the_stack_destroyed(stack: Target) -> None:
    create_and_pin(stack)
    stack.run("settle")
    stack.run("destroy", "--yes")


@scenario("stacks/ahead", **PROBED)
def a_settle_goes_ahead_of_a_change_set(stack: Target) -> None:
    create_and_pin(stack)
    stack.drop_template(with_resources(stack.app("a"), Queue=QUEUE)).succeeds()


@scenario("stacks/refused")
def a_settle_fails(stack: Target) -> None:
    create_and_pin(stack)
    stack.fault("CreateChangeSet", "error", **REFUSAL)
    stack.run("settle", exit_code=1)


@scenario("stacks/layer")
def a_layer_is_hotswapped(stack: Target) -> None:
    stack.upload("artifacts/layer.zip", apps.package("a"))
    content = {"S3Bucket": stack.bucket, "S3Key": f"{stack.key}/artifacts/layer.zip"}
    layer = {"Type": "AWS::Lambda::LayerVersion", "Properties": {"Content": content}}
    template = stack.app("a", Layers=[{"Ref": "Layer"}])
    stack.drop_template(with_resources(template, Layer=layer)).succeeds()
    stack.drop_code("b", "Layer").succeeds()


@scenario("stacks/flow", **PROBED)
def a_probe_undoes_the_hotswap_of_a_state_machine(stack: Target) -> None:
    def template(build: str) -> apps.Template:
        definition = {"StartAt": build, "States": {build: {"Type": "Succeed"}}}
        properties = {"RoleArn": apps.ROLE, "DefinitionString": json.dumps(definition)}
        machine = {"Type": "AWS::StepFunctions::StateMachine", "Properties": properties}
        return with_resources(stack.app(build), Flow=machine)

    stack.drop_template(template("a")).succeeds()
    stack.drop_template(template("wrong")).reaches("rolled_back")


@scenario("stacks/canary", canary={"steps": [10, 50], "interval": "1s"})
def a_canary_ends(stack: Target) -> None:
    create_and_pin(stack)


@scenario("stacks/cancelled", canary={"steps": [50], "interval": "1h"})
def a_canary_is_cancelled(stack: Target) -> None:
    create(stack)
    dropped = stack.drop_code("b")
    dropped.reaches("verifying")
    stack.run("cancel")
    dropped.reaches("rolled_back")


@scenario("stacks/killed")
def a_worker_dies_during_a_hotswap(stack: Target) -> None:
    create(stack)
    stack.fault("UpdateFunctionCode", "kill_caller", when="after")
    stack.drop_code("b").succeeds()


@scenario("stacks/approval", approval="always")
def both_routes_wait_for_approval(stack: Target) -> None:
    stack.drop_template(stack.app("a")).decide("approve")
    stack.drop_template(with_resources(stack.app("a"), Queue=QUEUE)).decide("reject")
    stack.drop_code("b").decide("approve")


@scenario("stacks/stuck")
def a_failed_rollback_is_continued(stack: Target) -> None:
    create(stack)
    stack.fault("ExecuteChangeSet", "fail_rollback")
    doomed = apps.function("doomed", {"S3Bucket": "nowhere", "S3Key": "none.zip"})
    stack.drop_template(with_resources(stack.app("a"), Doomed=doomed)).reaches("rolled_back")


@scenario("stacks/stillborn")
def a_failed_create_is_deleted_by_the_next_drop(stack: Target) -> None:
    doomed = apps.function("stillborn", {"S3Bucket": "nowhere", "S3Key": "none.zip"})
    stack.drop_template({"Resources": {"Doomed": doomed}}).reaches("failed")
    create(stack)


@scenario("stacks/same", strategy="change-set")
def a_change_set_is_empty(stack: Target) -> None:
    create(stack)
    stack.drop_template(stack.app("a") | {"Mappings": {"Unused": {"A": {"B": "C"}}}}).succeeds()


@scenario("stacks/overtaken")
def another_tool_updates_the_stack_first(stack: Target) -> None:
    create(stack)
    stack.fault("CreateChangeSet", "delay", seconds=4)
    dropped = stack.drop_template(with_resources(stack.app("a"), Queue=QUEUE))
    await_stage(stack, "create")
    deploy_elsewhere(stack, "update", stack.app("b"))
    until("the drop to end", lambda: (dropped.report() or {}).get("finished_at"))


@scenario("stacks/busy")
def a_drop_waits_behind_an_update_that_is_cancelled(stack: Target) -> None:
    create(stack)
    stack.fault("ExecuteChangeSet", "slow_stack", seconds=15)
    stack.drop_template(with_resources(stack.app("a"), Queue=QUEUE))
    await_stage(stack, "watch")
    waiting = stack.drop_code("b")
    waiting.reaches("queued")
    stack.run("cancel")
    waiting.succeeds()


@scenario("stacks/revert", **PROBED)
def a_probe_fails_after_a_change_set(stack: Target) -> None:
    create(stack)
    topic = {"Type": "AWS::SNS::Topic"}
    stack.drop_template(with_resources(stack.app("wrong"), Topic=topic)).reaches("rolled_back")


@scenario("stacks/variables")
def a_settle_keeps_another_tools_variable(stack: Target) -> None:
    stack.drop_template(stack.app("a", Environment={"Variables": {"OWN": "1"}})).succeeds()
    stack.drop_code("b").succeeds()
    stack.edit_function(Environment={"Variables": {"OWN": "1", "FOREIGN": "1"}})
    stack.run("settle")


@scenario("stacks/drift")
def an_edit_is_found_and_repaired(stack: Target) -> None:
    create(stack)
    stack.edit_function(MemorySize=256)
    stack.run("drift", exit_code=1)
    stack.run("drift", "--repair")


@scenario("stacks/source")
def source_is_built(stack: Target) -> None:
    create(stack)
    # Source without requirements would be deployed with no build.
    wheel = {
        "word.py": "",
        "word-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: word\nVersion: 1\n",
        "word-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "word-1.dist-info/RECORD": "",
    }
    files: dict[str, str | bytes] = {
        "index.py": apps.source("b"),
        "requirements.txt": "--no-index\n./word-1-py3-none-any.whl\n",
        "word-1-py3-none-any.whl": apps.zipped(wheel),
    }
    stack.upload("source/Api.zip", apps.zipped(files)).succeeds()


@scenario("stacks/nested")
def a_pin_in_a_nested_stack_is_settled(stack: Target) -> None:
    stack.upload("artifacts/child.json", json.dumps(stack.app("a")).encode())
    url = f"https://{stack.bucket}.s3.amazonaws.com/{stack.key}/artifacts/child.json"
    child = {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}}
    stack.drop_template({"Resources": {"Child": child}}).succeeds()
    stack.drop_code("b", "Child/Api").succeeds()
    stack.run("settle")


@scenario("stacks/shared")
def another_tools_stack_is_pinned_after_its_artifact_is_gone(stack: Target) -> None:
    s3, code = stack.sandbox.client("s3"), {"S3Bucket": "builds", "S3Key": "a.zip"}
    s3.create_bucket(Bucket="builds")
    s3.put_object(Bucket="builds", Key="a.zip", Body=apps.package("a"))
    deploy_elsewhere(stack, "create", apps.aliased(stack.function_name, code, "a"))
    s3.delete_object(Bucket="builds", Key="a.zip")
    stack.run("import")
    stack.drop_code("b").succeeds()
    stack.run("settle")


@scenario("functions/alone")
def a_standalone_function_is_replaced_and_destroyed(function: Target) -> None:
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole"}
    statement = {**trust, "Principal": {"Service": "lambda.amazonaws.com"}}
    function.sandbox.client("iam").create_role(
        RoleName="app", AssumeRolePolicyDocument=json.dumps({"Statement": [statement]})
    )
    zipped = {"role": apps.ROLE, "runtime": "python3.12", "handler": "index.handler"}
    function.upload("code.zip", apps.package("a"))
    function.upload("function.json", json.dumps(zipped | {"aliases": ["live"]}).encode()).succeeds()
    image = f"000000000000.dkr.ecr.us-east-1.amazonaws.com/app@sha256:{'1' * 64}"
    definition = json.dumps({"role": apps.ROLE, "image_uri": image})
    function.upload("function.json", definition.encode()).decide("approve")
    function.run("destroy", "--yes")


@scenario("stacks/pruned", keep_versions=1)
def old_versions_are_retired(stack: Target) -> None:
    create_and_pin(stack)
    for build in "cde":
        stack.drop_code(build).succeeds()


@scenario("stacks/moved-on")
def a_function_changes_again_without_a_new_version(stack: Target) -> None:
    create(stack)
    stack.drop_template(stack.app("b")).succeeds()
    # A settle would otherwise go ahead of the second hotswap, and record the first.
    stack.fault("CreateChangeSet", "error", **REFUSAL)
    stack.drop_template(stack.app("b", MemorySize=256)).succeeds()


@scenario("stacks/data", **PROBED)
def a_revert_that_would_delete_a_queue_is_rejected(stack: Target) -> None:
    create(stack)
    dropped = stack.drop_template(with_resources(stack.app("wrong"), Queue=QUEUE))
    dropped.decide("reject", exit_code=1)
