"""One custom-runtime package, deployed as several functions with a trigger on each alias."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from control import resource
from support import ACCOUNT, TRUST, Cloud, Json, eventually, unique, zipped

HANDLERS = ("Upload", "Event", "Schedule", "Wake", "Invoke")


def arn_of(logical_id: str) -> Json:
    return {"Fn::GetAtt": [logical_id, "Arn"]}


def handler_resources(cloud: Cloud, name: str, code: Json) -> Json:
    actions = ["s3:GetObject", "sqs:*", "lambda:GetAlias"]
    if name == "Invoke":
        actions.append("s3:PutObject")
    document = {"Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}
    function = {"FunctionName": {"Ref": name}}
    return {
        f"{name}Role": resource(
            "IAM::Role",
            AssumeRolePolicyDocument=TRUST,
            Policies=[{"PolicyName": "own", "PolicyDocument": document}],
        ),
        name: cloud.function_resource(
            code,
            Runtime="provided.al2023",
            Handler=name.lower(),
            Role=arn_of(f"{name}Role"),
            MemorySize=256,
            Timeout=30,
            RecursiveLoop="Allow",
        ),
        f"{name}Version": resource("Lambda::Version", **function),
        f"{name}Alias": resource(
            "Lambda::Alias",
            **function,
            Name="live",
            FunctionVersion={"Fn::GetAtt": [f"{name}Version", "Version"]},
        ),
    }


def template(cloud: Cloud) -> Json:
    code = cloud.upload(zipped("bootstrap", Path(__file__).with_name("stand_in.py").read_text()))
    stack_ends = {
        "detail-type": ["CloudFormation Stack Status Change"],
        "detail": {"status-details": {"status": ["CREATE_COMPLETE"]}},
    }

    def rule(handler: str, **when: Any) -> Json:
        target = {"Id": "alias", "Arn": {"Ref": f"{handler}Alias"}}
        return resource("Events::Rule", Targets=[target], **when)

    notification = {"Event": "s3:ObjectCreated:*", "Function": {"Ref": "UploadAlias"}}
    resources = {
        "Drops": resource(
            "S3::Bucket", NotificationConfiguration={"LambdaConfigurations": [notification]}
        ),
        "Failures": resource("SQS::Queue"),
        "WakeUps": resource("SQS::Queue", VisibilityTimeout=2),
        "StackRule": rule("Event", EventPattern=stack_ends),
        "ReadRule": rule("Event", EventPattern={"detail-type": ["Read"]}),
        "Clock": rule("Schedule", ScheduleExpression="rate(1 day)"),
        "Mapping": resource(
            "Lambda::EventSourceMapping",
            EventSourceArn=arn_of("WakeUps"),
            FunctionName={"Ref": "WakeAlias"},
            FunctionResponseTypes=["ReportBatchItemFailures"],
        ),
        "Async": resource(
            "Lambda::EventInvokeConfig",
            FunctionName={"Ref": "Invoke"},
            Qualifier="live",
            MaximumRetryAttempts=0,
            DestinationConfig={"OnFailure": {"Destination": arn_of("Failures")}},
        )
        | {"DependsOn": "InvokeAlias"},
    }
    for name in HANDLERS:
        resources |= handler_resources(cloud, name, code)
    return {"Resources": resources}


@dataclass
class App:
    cloud: Cloud
    ids: dict[str, str]

    def seen(self, handler: str, marker: str, count: int = 0) -> list[Json]:
        """The handler's invocations that mention `marker`, once there are `count` of them."""

        def lines() -> list[str]:
            return [line for line in self.cloud.logs(self.ids[handler]) if marker in line]

        eventually(lambda: len(lines()) >= count)
        return [json.loads(line) for line in lines()]

    def drop(self, key: str) -> None:
        self.cloud.s3.put_object(Bucket=self.ids["Drops"], Key=key, Body=b"")

    def wake(self, delay: int = 0, **order: Any) -> str:
        marker = unique("marker")
        self.cloud.sqs.send_message(
            QueueUrl=self.ids["WakeUps"],
            MessageBody=json.dumps({"marker": marker, **order}),
            DelaySeconds=delay,
        )
        return marker


@pytest.fixture(scope="module")
def deployed(shared_cloud: Cloud) -> dict[str, str]:
    return shared_cloud.physical_ids(shared_cloud.create(template(shared_cloud)))


@pytest.fixture
def app(cloud: Cloud, deployed: dict[str, str]) -> App:
    return App(cloud, deployed)


def test_a_process_knows_who_it_is_stays_warm_and_shares_its_package(app: App) -> None:
    alias = app.ids["InvokeAlias"]
    first, second = app.cloud.invoke(alias), app.cloud.invoke(alias)
    assert first["pid"] == second["pid"]
    assert first["arn"] == f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:{app.ids['Invoke']}:live"
    assert 28 < second["deadline"] - second["time"] <= 30
    assert first["env"] == {
        "_HANDLER": "invoke",
        "AWS_REGION": "us-east-1",
        "AWS_LAMBDA_FUNCTION_NAME": app.ids["Invoke"],
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
        "LAMBDA_TASK_ROOT": first["env"]["LAMBDA_TASK_ROOT"],
    }
    assert "starting" in app.cloud.logs(app.ids["Invoke"])
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda _: app.cloud.invoke(alias, sleep=0.6), range(3)))
    assert len({reply["pid"] for reply in together}) == 3
    other = app.cloud.invoke(app.ids["ScheduleAlias"])
    assert {reply["unpacked"] for reply in (*together, other)} == {first["unpacked"]}


def test_each_function_has_its_roles_rights_and_signs_its_calls(app: App) -> None:
    key = unique("key")
    put = ["s3", "put_object", {"Bucket": app.cloud.bucket, "Key": key}]
    assert "pid" in app.cloud.invoke(app.ids["InvokeAlias"], call=put)
    assert "AccessDenied" in app.cloud.invoke(app.ids["WakeAlias"], call=put)["errorMessage"]
    logged = [(c["caller"], c["status"]) for c in app.cloud.calls(f"{app.cloud.bucket}/{key}")]
    assert logged == [(app.ids["Invoke"], 200), (app.ids["Wake"], 403)]

    def on_alias(operation: str) -> Any:
        arguments = {"FunctionName": app.ids["Wake"], "Name": "live"}
        return app.cloud.invoke(app.ids["WakeAlias"], call=["lambda", operation, arguments])

    assert "pid" in on_alias("get_alias")
    assert "lambda:UpdateAlias" in on_alias("update_alias")["errorMessage"]


def test_a_schedule_fires_on_demand(app: App) -> None:
    assert app.ids["Clock"] in app.cloud.local("POST", "schedule")["fired"]
    (seen,) = app.seen("Schedule", "Scheduled Event", 1)
    assert seen["arn"] == app.ids["ScheduleAlias"]
    assert (seen["event"]["source"], seen["event"]["detail"]) == ("aws.events", {})
    assert seen["event"] in app.cloud.local("GET", "events")["events"]


def test_s3_notifications_can_be_dropped_doubled_or_late(app: App) -> None:
    effects: list[Json] = [{"kind": "drop"}, {"kind": "double"}, {"kind": "late", "seconds": 0.7}]
    sent = time.time()
    for effect in effects:
        key = f"is-{effect['kind']}"
        app.cloud.fault(effect, service="event", operation="s3", resource=f"*/{key}")
        app.drop(key)
    (late,) = app.seen("Upload", "is-late", 1)
    assert late["time"] - sent >= 0.7
    assert late["arn"] == app.ids["UploadAlias"]
    assert (len(app.seen("Upload", "is-double", 2)), app.seen("Upload", "is-drop")) == (2, [])


def test_stack_events_reach_a_rule_unless_dropped(app: App) -> None:
    body = json.dumps({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}})
    dropped, doubled = unique("stack"), unique("stack")
    for kind, stack in (("drop", dropped), ("double", doubled)):
        app.cloud.fault(
            {"kind": kind}, times=None, service="event", operation="stack", resource=stack
        )
        app.cloud.cfn.create_stack(StackName=stack, TemplateBody=body)
    first, second = app.seen("Event", doubled, 2)
    assert first["event"] == second["event"]
    assert first["arn"] == app.ids["EventAlias"]
    assert app.seen("Event", dropped) == []


def test_a_queue_honours_delays_and_retries_only_what_failed(app: App) -> None:
    app.seen("Wake", app.wake(), 1)
    sent = time.time()
    delayed, failing = app.wake(delay=1), app.wake(fail_once=True)
    (seen,) = app.seen("Wake", delayed, 1)
    assert 1 <= seen["time"] - sent < 1.5
    assert seen["arn"] == app.ids["WakeAlias"]
    app.seen("Wake", failing, 2)
    assert len(app.seen("Wake", delayed)) == 1


def test_an_async_failure_goes_to_the_aliass_destination(app: App) -> None:
    event = {"fail": unique("marker")}
    app.cloud.functions.invoke(
        FunctionName=app.ids["InvokeAlias"], InvocationType="Event", Payload=json.dumps(event)
    )
    (message,) = eventually(
        lambda: app.cloud.sqs.receive_message(QueueUrl=app.ids["Failures"]).get("Messages")
    )
    assert json.loads(message["Body"])["requestPayload"] == event
    assert len(app.seen("Invoke", event["fail"])) == 1


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_caller_is_killed_around_its_call(app: App, when: str) -> None:
    key = unique("key")
    app.cloud.fault({"kind": "kill_caller", "when": when}, caller=app.ids["Invoke"])
    put = ["s3", "put_object", {"Bucket": app.cloud.bucket, "Key": key}]
    assert app.cloud.invoke(app.ids["InvokeAlias"], call=put)["errorType"] == "Runtime.ExitError"
    stored = app.cloud.s3.list_objects_v2(Bucket=app.cloud.bucket, Prefix=key)["KeyCount"]
    assert stored == (when == "after")
    assert "pid" in app.cloud.invoke(app.ids["InvokeAlias"])


def test_every_trigger_tries_again_after_a_kill(app: App) -> None:
    for handler in ("Upload", "Event", "Wake"):
        app.cloud.fault({"kind": "kill_caller", "when": "before"}, caller=app.ids[handler])
    key = unique("read")
    target = {"Bucket": app.ids["Drops"], "Key": key}
    app.drop(key)
    entry = {"Source": "test", "DetailType": "Read", "Detail": json.dumps(target)}
    app.cloud.client("events").put_events(Entries=[entry])
    app.wake(call=["s3", "head_object", target])
    for handler in ("Upload", "Event", "Wake"):
        killed, retried, *_ = app.seen(handler, key, 2)
        assert killed["pid"] != retried["pid"]


def test_a_loop_is_cut_at_sixteen_unless_allowed(app: App) -> None:
    def hide_for(seconds: int) -> None:
        attributes = {"VisibilityTimeout": str(seconds)}
        app.cloud.sqs.set_queue_attributes(QueueUrl=app.ids["WakeUps"], Attributes=attributes)

    # On a busy machine a message would come again before its handler ends, and fork the chain.
    hide_for(60)
    app.seen("Wake", app.wake(loop=19, queue=app.ids["WakeUps"]), 20)
    app.cloud.functions.put_function_recursion_config(
        FunctionName=app.ids["Wake"], RecursiveLoop="Terminate"
    )
    marker = app.wake(loop=19, queue=app.ids["WakeUps"])
    metrics = app.cloud.client("cloudwatch")
    eventually(lambda: metrics.list_metrics(MetricName="RecursiveInvocationsDropped")["Metrics"])
    assert len(app.seen("Wake", marker, 16)) == 16
    app.cloud.sqs.purge_queue(QueueUrl=app.ids["WakeUps"])
    hide_for(2)
