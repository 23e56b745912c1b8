"""Checks a call against the IAM action and resource that AWS would check."""

import json
from functools import lru_cache
from typing import Any

from ministack import app
from ministack.core import iam_actions, iam_evaluator
from ministack.services import cloudformation, cloudwatch_logs, iam

from localcloud import calls
from localcloud.mends import passed_roles, regional_names, rights, stack_roles
from localcloud.patching import Json, Original, wrap

_ACTIONS = {
    "Invoke": "InvokeFunction",
    "InvokeWithResponseStream": "InvokeFunction",
    "GetLayerVersionByArn": "GetLayerVersion",
}
#: These actions have no resource type, so a policy that names an API's ARN does not allow them.
_ON_A_PATH = ("GetIntrospectionSchema", "GetSchemaCreationStatus", "StartSchemaCreation")


def _lambda_action(original: Original, method: str, path: str) -> Any:
    # MiniStack lumps operations together: it takes UpdateAlias for ListAliases, for one.
    call = calls.CURRENT.get()
    if call is None or not call.operation:
        return original(method, path)
    return _ACTIONS.get(call.operation, call.operation)


def _action(original: Original, service: str, method: str, path: str, *args: Any) -> Any:
    # MiniStack finds no action in a CBOR request, and so allows it to anyone.
    if service == "monitoring" and "/operation/" in path:
        return f"cloudwatch:{path.rpartition('/')[2]}"
    return original(service, method, path, *args)


def _denied(
    original: Original, service: str, action: str, caller: str, *args: Any, **details: Any
) -> Any:
    """Names the resource in the message, as AWS does."""
    explained = details.get("message") or details.get("resource_policy_arn")
    if action == "lambda:InvokeFunction" and "resource_arn" in details and not explained:
        details["message"] = iam_actions.identity_denial_message(
            action, caller, details["resource_arn"], details.get("explicit_deny", False)
        )
    return original(service, action, caller, *args, **details)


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
    if service == "monitoring" and "/operation/" in path:
        # MiniStack would fail to read the CBOR body as JSON.
        return "*"
    arn: str = original(service, method, path, headers, body, query, region, account)
    call = calls.CURRENT.get()
    if service == "cloudformation" and arn == "*":
        change_set = cloudformation._change_sets.get(query.get("ChangeSetName", [""])[0], {})
        return str(change_set.get("StackId", arn))
    if service == "appsync" and call and call.operation in _ON_A_PATH:
        return f"arn:aws:appsync:{region}:{account}:{path}"
    if service == "logs" and call and call.operation == "FilterLogEvents":
        group = cloudwatch_logs._resolve_log_group_name(json.loads(body))
        return f"arn:aws:logs:{region}:{account}:log-group:{group}:log-stream:"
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


def _condition_value(original: Original, key: str, context: Any) -> Any:
    """`aws:PrincipalArn` is the role's ARN, with its path, and not the session's."""
    if (call := calls.CURRENT.get()) and key.lower() in call.conditions:
        return call.conditions[key.lower()]
    value = original(key, context)
    if key.lower() == "aws:principalarn" and ":assumed-role/" in value:
        return iam._roles.get(value.split("/")[1], {}).get("Arn", value)
    return value


@lru_cache(maxsize=1024)
def _parse_text(original: Original, text: str) -> Any:
    return original(text)


def _parse_policy(original: Original, document: str | Json) -> Any:
    # MiniStack parses each of the caller's policies several times for every call.
    return (
        list(_parse_text(original, document)) if isinstance(document, str) else original(document)
    )


def install() -> None:
    wrap(iam_evaluator, "parse_policy_document")(_parse_policy)
    wrap(iam_evaluator, "_resolve_condition_key")(_condition_value)
    wrap(iam_actions, "_lambda_action")(_lambda_action)
    wrap(iam_actions, "extract_iam_action")(_action)
    wrap(iam_actions, "access_denied_response")(_denied)
    wrap(iam_actions, "extract_resource_arn")(_resource)
    regional_names.install()
    if app.AUTH:
        rights.install()
        stack_roles.install()
        # This goes last, so that a caller who may not pass a role does not learn if it exists.
        passed_roles.install()
