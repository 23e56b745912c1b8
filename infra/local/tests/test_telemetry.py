"""What an invocation leaves behind: metrics, a log tail, and events in a log group."""

import base64
import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import boto3
import cbor2
import pytest
from support import Cloud, Json, call_in_cbor, eventually, refused, unique, zipped

SOURCE = """
import time
time.sleep(INIT)
def handler(event, context):
    for line in event.get("print", []):
        print(line)
    time.sleep(event.get("sleep", 0))
    if event.get("fail"):
        raise ValueError("failed in " + context.aws_request_id)
    return [context.aws_request_id, context.log_group_name, context.log_stream_name]
"""
NODE_SOURCE = """
exports.handler = async (event, context) => {
  console.log(event.print[0]);
  if (event.fail) throw new Error("failed in " + context.awsRequestId);
  return [context.awsRequestId];
};
"""


def package(init_seconds: float = 0) -> bytes:
    return zipped("index.py", SOURCE.replace("INIT", str(init_seconds)))


def with_alias(cloud: Cloud, code: bytes) -> str:
    name = cloud.new_function(code)
    cloud.functions.publish_version(FunctionName=name)
    cloud.functions.create_alias(FunctionName=name, Name="live", FunctionVersion="1")
    return name


def query(metric: str, stat: str, period: int = 60, **dimensions: str) -> Json:
    listed = [{"Name": name, "Value": value} for name, value in dimensions.items()]
    named = {"Namespace": "AWS/Lambda", "MetricName": metric, "Dimensions": listed}
    return {
        "Id": unique("q").replace("-", "_"),
        "MetricStat": {"Metric": named, "Period": period, "Stat": stat},
    }


def recent(*queries: Json) -> Json:
    now = datetime.now(UTC)
    return {"MetricDataQueries": queries, "StartTime": now - timedelta(minutes=5), "EndTime": now}


def totals(cloud: Cloud, *queries: Json) -> list[float]:
    results = cloud.client("cloudwatch").get_metric_data(**recent(*queries))["MetricDataResults"]
    return [sum(result["Values"]) for result in results]


def tail(cloud: Cloud, name: str, **event: Any) -> tuple[Json, str]:
    reply = cloud.functions.invoke(FunctionName=name, LogType="Tail", Payload=json.dumps(event))
    return reply, base64.b64decode(reply["LogResult"]).decode()


def test_a_weighted_alias_is_counted_by_executed_version(cloud: Cloud) -> None:
    name = with_alias(cloud, package())
    cloud.functions.update_function_code(FunctionName=name, ZipFile=package(0.01), Publish=True)
    cloud.at_rest(name)
    routing = {"AdditionalVersionWeights": {"2": 0.5}}
    cloud.functions.update_alias(FunctionName=name, Name="live", RoutingConfig=routing)
    live = f"{name}:live"
    ran = Counter(
        cloud.functions.invoke(FunctionName=live, Payload="{}")["ExecutedVersion"]
        for _ in range(40)
    )
    failed = cloud.functions.invoke(FunctionName=live, Payload='{"fail": 1}')["ExecutedVersion"]
    ran[failed] += 1
    cloud.invoke(f"{name}:2")

    assert set(ran) == {"1", "2"}
    for version, count in ran.items():
        dimensions: Json = {"ExecutedVersion": version, "Resource": live, "FunctionName": name}
        assert totals(
            cloud,
            query("Invocations", "Sum", **dimensions),
            query("Errors", "Sum", 300, **dimensions),
            query("Duration", "SampleCount", **dimensions),
        ) == [count, int(version == failed), count]
    assert totals(
        cloud,
        query("Invocations", "Sum", FunctionName=name, Resource=live),
        query("Invocations", "Sum", FunctionName=name, Resource=f"{name}:2"),
        query("Invocations", "Sum", FunctionName=name),
        query("Invocations", "Sum", Resource=live),
    ) == [41, 1, 42, 0]


def test_triggers_and_asynchronous_calls_are_counted_once(cloud: Cloud) -> None:
    name = with_alias(cloud, package())
    live = f"{name}:live"
    url = cloud.sqs.create_queue(QueueName=name)["QueueUrl"]
    queue = cloud.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    cloud.functions.create_event_source_mapping(FunctionName=live, EventSourceArn=queue["QueueArn"])
    cloud.sqs.send_message(QueueUrl=url, MessageBody="x")
    cloud.functions.invoke(FunctionName=live, InvocationType="Event", Payload="{}")
    by_version = query("Invocations", "Sum", FunctionName=name, Resource=live, ExecutedVersion="1")
    eventually(lambda: totals(cloud, by_version) == [2])
    assert totals(cloud, query("Invocations", "Sum", FunctionName=name)) == [2]


def test_duration_leaves_out_the_cold_start(cloud: Cloud) -> None:
    name = cloud.new_function(package(init_seconds=1.5))
    _, log = tail(cloud, name, sleep=0.2)
    [duration] = totals(cloud, query("Duration", "Average", FunctionName=name))
    assert 200 <= duration < 1500
    assert f"\tDuration: {duration:.2f} ms" in log
    assert float(log.partition("Init Duration: ")[2].split()[0]) >= 1500
    assert "Init Duration" not in tail(cloud, name)[1]


def test_metric_data_is_in_whole_minutes_and_newest_first_in_cbor(cloud: Cloud) -> None:
    minute = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=10)
    asked = query("Own", "Sum")
    namespace = asked["MetricStat"]["Metric"]["Namespace"] = unique("space")
    data = [
        {"MetricName": "Own", "Timestamp": minute + timedelta(seconds=seconds), "Value": value}
        for seconds, value in ((-1, 8), (5, 1), (100, 2), (120, 4))
    ]
    data.append(data[1] | {"Dimensions": [{"Name": "Other", "Value": "x"}]})
    cloud.client("cloudwatch").put_metric_data(Namespace=namespace, MetricData=data)

    def read() -> Json:
        start, end = minute + timedelta(seconds=30), minute + timedelta(seconds=90)
        request = {"MetricDataQueries": [asked], "StartTime": start, "EndTime": end}
        status, body = call_in_cbor(cloud, boto3.Session("test", "test"), "GetMetricData", request)
        assert status == 200
        return dict(cbor2.loads(body)["MetricDataResults"][0])

    result = read()
    assert result["Timestamps"] == [minute + timedelta(minutes=1), minute]
    # The Rust SDK refuses an integer where it expects a double.
    assert repr(result["Values"]) == "[2.0, 1.0]"
    asked["MetricStat"]["Period"] = 420
    assert read()["Timestamps"] == [minute]


def test_malformed_metric_queries_are_refused(cloud: Cloud) -> None:
    good = query("Errors", "Sum")
    for queries in ([good | {"Id": "my-id"}], [good, good], [query("Errors", "Sum", 90)]):
        with refused("ValidationError"):
            totals(cloud, *queries)


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("runtime", ["python3.13", "nodejs22.x"])
def test_the_tail_is_the_invocations_log(cloud: Cloud, runtime: str, fail: bool) -> None:
    code = package() if runtime.startswith("python") else zipped("index.js", NODE_SOURCE)
    name = cloud.new_function(code, Runtime=runtime)
    tail(cloud, name, print=["earlier"])
    reply, log = tail(cloud, name, print=["hello"], fail=fail)
    request = reply["ResponseMetadata"]["RequestId"]
    start, printed, *error, end, report = log.splitlines()
    assert (start, printed) == (f"START RequestId: {request} Version: $LATEST", "hello")
    assert end == f"END RequestId: {request}"
    assert report.startswith(f"REPORT RequestId: {request}\tDuration: ")
    assert request in reply["Payload"].read().decode()
    assert all(
        (text in "".join(error)) == fail for text in (f"Error: failed in {request}", "index")
    )


def test_the_tail_is_the_last_4_kb(cloud: Cloud) -> None:
    _, log = tail(cloud, cloud.new_function(package()), print=["x" * 99] * 2000 + ["last"])
    assert len(log) == 4096
    assert "\nlast\nEND " in log


def test_the_tail_says_why_a_function_did_not_start(cloud: Cloud) -> None:
    _, log = tail(cloud, cloud.new_function(zipped("index.py", "import missing_module")))
    assert "No module named 'missing_module'" in log


@pytest.mark.parametrize("custom", [False, True])
def test_each_process_has_a_log_stream(cloud: Cloud, custom: bool) -> None:
    own = unique("/group")
    settings = {"LoggingConfig": {"LogGroup": own}} if custom else {}
    name = cloud.new_function(package(), **settings)
    group = own if custom else f"/aws/lambda/{name}"
    assert cloud.config(name)["LoggingConfig"]["LogGroup"] == group
    cloud.invoke(name, print=["one"])
    _, seen_group, stream = cloud.invoke(name, print=["two"])

    events = cloud.client("logs").filter_log_events(logGroupName=group)["events"]
    assert [event["message"] for event in events[1::4]] == ["one\n", "two\n"]
    assert (seen_group, {event["logStreamName"] for event in events}) == (group, {stream})
    prefix = name if custom else ""
    assert re.fullmatch(rf"\d{{4}}/\d\d/\d\d/{prefix}\[\$LATEST\][0-9a-f]{{32}}", stream)


def test_log_events_have_ids_and_come_in_pages(cloud: Cloud) -> None:
    name, logs = with_alias(cloud, package()), cloud.client("logs")
    group = f"/aws/lambda/{name}"
    for target in (name, f"{name}:live", name):
        cloud.invoke(target, print=["same"] * 4)
    events = logs.filter_log_events(logGroupName=group)["events"]
    assert len({event["eventId"] for event in events}) == 21

    pages = logs.get_paginator("filter_log_events").paginate(
        logGroupName=group, startTime=events[7]["timestamp"], PaginationConfig={"PageSize": 3}
    )
    assert [page["events"] for page in pages] == [events[n : n + 3] for n in range(7, 21, 3)]
    with refused("InvalidParameterException"):
        logs.filter_log_events(logGroupName=group, nextToken="nonsense")
    with refused("ResourceNotFoundException"):
        logs.filter_log_events(logGroupName=f"{group}-not")
