from time import monotonic, time
from typing import Any

import pytest
from botocore.exceptions import ClientError
from support import Cloud, refused, unique


def test_the_log_names_each_call(cloud: Cloud) -> None:
    since, key = cloud.local("GET", "calls")["next"], "a b+c/é%20.zip"
    cloud.upload(b"x", key)
    cloud.s3.copy_object(
        Bucket=cloud.bucket, Key="copy", CopySource={"Bucket": cloud.bucket, "Key": key}
    )
    cloud.s3.list_objects_v2(Bucket=cloud.bucket)
    queue = unique("queue")
    cloud.sqs.send_message(
        QueueUrl=cloud.sqs.create_queue(QueueName=queue)["QueueUrl"], MessageBody="x"
    )
    with refused("ResourceNotFoundException"):
        cloud.config("arn:aws:lambda:us-east-1:000000000000:function:absent:live")
    with refused("ValidationError"):
        cloud.stack("arn:aws:cloudformation:us-east-1:000000000000:stack/absent/1")
    cloud.client("cloudwatch").describe_alarms()

    log = cloud.local("GET", f"calls?since={since}")
    mine = [call for call in log["calls"] if call["caller"] is None]
    assert [(c["service"], c["operation"], c["resource"], c["status"]) for c in mine] == [
        ("s3", "PutObject", f"{cloud.bucket}/{key}", 200),
        ("s3", "CopyObject", f"{cloud.bucket}/copy", 200),
        ("s3", "ListObjectsV2", cloud.bucket, 200),
        ("sqs", "CreateQueue", queue, 200),
        ("sqs", "SendMessage", queue, 200),
        ("lambda", "GetFunction", "absent", 404),
        ("cloudformation", "DescribeStacks", "absent", 400),
        ("cloudwatch", "DescribeAlarms", "", 200),
    ]
    assert [call["seq"] for call in log["calls"]] == list(range(since, log["next"]))
    assert time() - 30 < mine[0]["time"] < time()


@pytest.mark.parametrize(
    ("service", "operation"),
    [
        ("lambda", "list_functions"),
        ("s3", "list_buckets"),
        ("cloudformation", "list_stacks"),
        ("sqs", "list_queues"),
        ("cloudwatch", "describe_alarms"),
        ("sts", "get_caller_identity"),
    ],
)
def test_an_error_comes_in_the_services_format(cloud: Cloud, service: str, operation: str) -> None:
    client = cloud.functions if service == "lambda" else cloud.client(service)
    cloud.fault(
        {"kind": "error", "status": 400, "code": "Odd", "message": "a <b>"}, service=service
    )
    with refused("Odd", "a <b>"):
        getattr(client, operation)()
    getattr(client, operation)()


def test_a_rule_skips_counts_and_can_be_removed(cloud: Cloud) -> None:
    def succeeds(key: str) -> bool:
        try:
            return bool(cloud.upload(b"", key))
        except ClientError:
            return False

    error = {"kind": "error", "code": "SlowDown"}
    cloud.fault(error, skip=1, times=2, operation="PutObject", resource="*/hit")
    forever = cloud.fault(error, times=None, resource="*/always")
    cloud.fault(error, caller="*")
    assert [succeeds(k) for k in ("hit", "miss", "hit", "hit", "hit")] == [1, 1, 0, 0, 1]
    assert not any(succeeds("always") for _ in range(3))
    assert [rule["fired"] for rule in cloud.local("GET", "faults")["faults"]] == [2, 3, 0]
    cloud.local("DELETE", f"faults/{forever}")
    cloud.local("DELETE", f"faults/{forever}", status=404)
    assert succeeds("always")


def test_a_lost_reply_has_acted_and_a_delay_holds_a_call(cloud: Cloud) -> None:
    cloud.fault({"kind": "lose_reply"}, operation="PutObject")
    cloud.fault({"kind": "delay", "seconds": 0.2}, operation="GetObject")
    with refused("InternalError"):
        cloud.upload(b"kept", "lost")
    started = monotonic()
    assert cloud.s3.get_object(Bucket=cloud.bucket, Key="lost")["Body"].read() == b"kept"
    assert monotonic() - started >= 0.2


@pytest.mark.parametrize(
    "rule",
    [
        [],
        {},
        {"effect": {"kind": "explode"}},
        {"effect": {"kind": "delay"}},
        {"effect": {"kind": "delay", "seconds": -1}},
        {"effect": {"kind": "drop"}},
        {"effect": {"kind": "kill_caller", "when": "during"}},
        {"effect": {"kind": "lose_reply"}, "match": {"service": "event"}},
        {"effect": {"kind": "lose_reply"}, "match": {"function": "f"}},
        {"effect": {"kind": "lose_reply"}, "times": "1"},
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(cloud: Cloud, rule: Any) -> None:
    assert cloud.local("POST", "faults", rule, status=400)["error"]
