"""Checks a call against the IAM action and resource that AWS would check."""

from typing import Any

from ministack.core import iam_actions
from ministack.services import cloudformation

from localcloud import calls
from localcloud.patching import Json, Original, wrap

_ACTIONS = {
    "Invoke": "InvokeFunction",
    "InvokeWithResponseStream": "InvokeFunction",
    "GetLayerVersionByArn": "GetLayerVersion",
}


def _lambda_action(original: Original, method: str, path: str) -> Any:
    # MiniStack lumps operations together: it takes UpdateAlias for ListAliases, for one.
    call = calls.CURRENT.get()
    if call is None or not call.operation:
        return original(method, path)
    return _ACTIONS.get(call.operation, call.operation)


def _resource(
    original: Original,
    service: str,
    method: str,
    path: str,
    headers: Json,
    body: bytes,
    query: Json,
    region: str,
    account: str,
) -> str:
    arn: str = original(service, method, path, headers, body, query, region, account)
    call = calls.CURRENT.get()
    if service == "cloudformation" and arn == "*":
        change_set = cloudformation._change_sets.get(query.get("ChangeSetName", [""])[0], {})
        return str(change_set.get("StackId", arn))
    if service != "lambda" or call is None:
        return arn
    if call.operation == "CreateFunction":
        return f"arn:aws:lambda:{region}:{account}:function:{call.resource}"
    if call.operation == "GetLayerVersionByArn":
        return str(query["Arn"][0])
    if call.operation in ("GetLayerVersion", "DeleteLayerVersion"):
        return f"{arn}:{path.rpartition('/')[2]}"
    if "Qualifier" in query and arn.count(":") == 6:
        return f"{arn}:{query['Qualifier'][0]}"
    return arn


def install() -> None:
    wrap(iam_actions, "_lambda_action")(_lambda_action)
    wrap(iam_actions, "extract_resource_arn")(_resource)
