#!/usr/bin/env python3
"""A custom runtime's `bootstrap`. It prints what it is given, and does as the event says."""

import http.client
import json
import os
import sys
import time
from functools import cache
from typing import Any

API = "/2018-06-01/runtime/invocation"


@cache
def client(service: str) -> Any:
    # Imported late, since most invocations make no call and it is slow to load.
    import botocore.session

    return botocore.session.get_session().create_client(service)


def obey(order: dict[str, Any]) -> Any:
    time.sleep(order.get("sleep", 0))
    if order.get("fail"):
        raise RuntimeError("told to fail")
    if order.get("loop"):
        message = json.dumps({**order, "loop": order["loop"] - 1})
        client("sqs").send_message(QueueUrl=order["queue"], MessageBody=message)
    if "call" in order:
        service, operation, arguments = order["call"]
        getattr(client(service), operation)(**arguments)


def handle(event: dict[str, Any]) -> dict[str, Any]:
    failures = []
    for record in event.get("Records", []):
        if "s3" in record:
            bucket, key = record["s3"]["bucket"]["name"], record["s3"]["object"]["key"]
            if key.startswith("read"):
                client("s3").head_object(Bucket=bucket, Key=key)
            continue
        order = json.loads(record["body"])
        obey(order)
        if order.get("fail_once") and record["attributes"]["ApproximateReceiveCount"] == "1":
            failures.append({"itemIdentifier": record["messageId"]})
    if "detail" in event and event["detail-type"] == "Read":
        client("s3").head_object(**event["detail"])
    obey(event)
    return {"batchItemFailures": failures}


def main() -> None:
    print("starting", file=sys.stderr, flush=True)
    runtime = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    shown = ("_HANDLER", "AWS_LAMBDA_FUNCTION_", "AWS_REGION", "LAMBDA_TASK_ROOT")
    while True:
        runtime.request("GET", f"{API}/next")
        response = runtime.getresponse()
        event = json.load(response)
        seen = {
            "event": event,
            "pid": os.getpid(),
            "time": time.time(),
            "arn": response.headers["Lambda-Runtime-Invoked-Function-Arn"],
            "deadline": int(response.headers["Lambda-Runtime-Deadline-Ms"]) / 1000,
            "unpacked": os.stat(__file__).st_ctime_ns,
            "env": {k: v for k, v in os.environ.items() if k.startswith(shown)},
        }
        print(json.dumps(seen), flush=True)
        try:
            outcome, reply = "response", seen | handle(event)
        except Exception as error:
            outcome, reply = "error", {"errorType": "Failed", "errorMessage": str(error)}
        request_id = response.headers["Lambda-Runtime-Aws-Request-Id"]
        runtime.request("POST", f"{API}/{request_id}/{outcome}", json.dumps(reply).encode())
        runtime.getresponse().read()


if __name__ == "__main__":
    main()
