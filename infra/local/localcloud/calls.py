"""Says what a client's request is, and keeps the log of them."""

import json
import re
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass

from ministack import app
from ministack.core import router
from ministack.services import cloudcontrol, cloudformation

from localcloud import routes, sandboxes
from localcloud.patching import Json

_SERVICE_NAMES = {"monitoring": "cloudwatch"}
_NAMING_FIELDS = ("Name", "QueueName", "repositoryName", "RoleName", "AlarmName", "Rule")


@dataclass(frozen=True)
class Call:
    time: float
    service: str
    operation: str
    resource: str
    sandbox: sandboxes.Sandbox | None
    #: How often each function has run in the chain of invocations that led to this call.
    chain: Mapping[str, int]
    #: The values of the service's own IAM condition keys.
    conditions: Mapping[str, str]
    access_key: str
    request_id: str

    @property
    def caller(self) -> str | None:
        return self.sandbox.function if self.sandbox else None


#: The call being served. Work that it starts, such as a stack operation, inherits it.
CURRENT: ContextVar[Call | None] = ContextVar("call", default=None)
LOG: list[Json] = []


def record(call: Call, status: int) -> None:
    LOG.append(
        {
            "seq": len(LOG),
            "time": call.time,
            "end": time.time(),
            "service": call.service,
            "operation": call.operation,
            "resource": call.resource,
            "caller": call.caller,
            "status": status,
        }
    )


def identify(
    method: str, path: str, headers: dict[str, str], body: bytes, query: Json, request_id: str
) -> Call:
    form = app._routing_params(method, path, headers, body, query)
    service = router.detect_service(method, path, headers, form)
    service = _SERVICE_NAMES.get(service, service)
    fields: Json
    if target := headers.get("x-amz-target"):
        operation, fields = target.rpartition(".")[2], _json_object(body)
    elif "smithy-protocol" in headers:
        operation, fields = path.rpartition("/")[2], {}
    elif "Action" in form and service not in ("s3", "lambda"):
        fields = {key: values[0] for key, values in form.items()}
        operation = fields["Action"]
    else:
        operation, in_path = routes.match(service, method, path, query, headers)
        named_in_body = operation in ("CreateFunction", "CreateEventSourceMapping")
        fields = _json_object(body) if named_in_body else dict(in_path)
    key = router.extract_access_key_id(headers, query)
    sandbox = sandboxes.BY_ACCESS_KEY.get(key)
    chain = getattr(sandbox.worker, "chain", {}) if sandbox else {}
    conditions = _event_conditions(fields) if operation == "PutEvents" else {}
    resource = _resource(service, fields)
    return Call(
        time.time(), service, operation, resource, sandbox, chain, conditions, key, request_id
    )


def _event_conditions(fields: Json) -> dict[str, str]:
    """A key has a value only where all of the call's entries agree on it."""
    conditions = {}
    for key, member in (("events:source", "Source"), ("events:detail-type", "DetailType")):
        values = {str(entry.get(member)) for entry in fields.get("Entries", [])}
        if len(values) == 1:
            conditions[key] = values.pop()
    return conditions


def _json_object(body: bytes) -> Json:
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _resource(service: str, fields: Json) -> str:
    def first(*names: str) -> str:
        return next((str(fields[name]) for name in names if fields.get(name)), "")

    if service == "s3":
        return "/".join(fields[part] for part in ("Bucket", "Key") if part in fields)
    if service == "lambda":
        # A name or an ARN, with or without a qualifier.
        name = first("FunctionName", "Resource", "LayerName")
        return re.split(":function:|:layer:", name, maxsplit=1)[-1].partition(":")[0]
    if service == "cloudformation":
        change_set = cloudformation._change_sets.get(first("ChangeSetName"), {})
        name = first("StackName") or change_set.get("StackName", "")
        return name.partition(":stack/")[2].partition("/")[0] or name or first("TypeName")
    if service == "cloudcontrol":
        # A call about a request is logged as the call that made the request.
        request = cloudcontrol._requests.get(first("RequestToken"), fields)
        identifier = "" if request.get("Operation") == "CREATE" else request.get("Identifier", "")
        return f"{request.get('TypeName', '')} {identifier}".strip()
    if service == "appsync":
        return first("apiId")
    if service == "codebuild":
        # A build's id, and its ARN after `:build/`, start with the project's name.
        build = first("id") or str(next(iter(fields.get("ids") or []), ""))
        return first("projectName", "name") or build.rpartition(":build/")[2].partition(":")[0]
    return first("QueueUrl").rpartition("/")[2] or first(*_NAMING_FIELDS)
