"""CloudFormation's Lambda resources, made through Lambda's own operations.

A stack and a direct caller then meet the same checks, and leave the same state behind.
"""

import asyncio
import base64
import io
import json
import secrets
import zipfile
from collections.abc import Callable
from typing import Any

from ministack.services import lambda_svc
from ministack.services.cloudformation import provisioners, stacks

from localcloud import pace
from localcloud.mends import aliases, function_updates, versions
from localcloud.mends.handling import Made
from localcloud.patching import Json, Original, Reply, blocking, wrap

FUNCTION = "AWS::Lambda::Function"
VERSION = "AWS::Lambda::Version"
ALIAS = "AWS::Lambda::Alias"
LAYER = "AWS::Lambda::LayerVersion"

#: The settings that are updated in place, and what each becomes when a template drops it.
_DEFAULTS: Json = {
    "DeadLetterConfig": {"TargetArn": ""},
    "Description": "",
    "Environment": {"Variables": {}},
    "EphemeralStorage": {"Size": 512},
    "FileSystemConfigs": [],
    "Handler": "",
    "ImageConfig": {},
    "KmsKeyArn": "",
    "Layers": [],
    "LoggingConfig": {},
    "MemorySize": 128,
    "Role": "",
    "Runtime": "",
    "SnapStart": {"ApplyOn": "None"},
    "Timeout": 3,
    "TracingConfig": {"Mode": "PassThrough"},
    "VpcConfig": {"SubnetIds": [], "SecurityGroupIds": []},
}
#: Properties that have operations of their own, and where a function's record keeps them.
_SIDE_SETTINGS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "CodeSigningConfigArn": ("code_signing_config_arn", str),
    "RecursiveLoop": ("recursive_loop", str),
    "ReservedConcurrentExecutions": ("concurrency", int),
}


def _succeed(reply: Reply) -> Json:
    document: Json = json.loads(reply[2] or b"{}")
    if reply[0] >= 400:
        raise ValueError(f"{document['message']} (Service: Lambda, Status Code: {reply[0]})")
    return document


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _settings(old: Json, new: Json) -> Json:
    """The request for what either template names. A template's scalars are loosely typed."""
    named = {key: new.get(key, _DEFAULTS[key]) for key in _DEFAULTS if key in old or key in new}
    settings: Json = json.loads(json.dumps(named, default=str))
    for key, convert in (("Timeout", int), ("MemorySize", int), ("Description", _text)):
        if key in settings:
            settings[key] = convert(settings[key])
    if "EphemeralStorage" in settings:
        settings["EphemeralStorage"] = {"Size": int(settings["EphemeralStorage"]["Size"])}
    if "Environment" in settings:
        variables = settings["Environment"].get("Variables") or {}
        settings["Environment"] = {"Variables": {k: _text(v) for k, v in variables.items()}}
    if "KmsKeyArn" in settings:
        settings["KMSKeyArn"] = settings.pop("KmsKeyArn")
    return settings


def _code(properties: Json) -> Json:
    code = dict(properties.get("Code", {}))
    if "ZipFile" in code:
        name = "index.js" if properties.get("Runtime", "").startswith("nodejs") else "index.py"
        package = io.BytesIO()
        with zipfile.ZipFile(package, "w") as archive:
            # A fixed date keeps tests repeatable; the comment keeps the hash unlike a client's.
            archive.writestr(zipfile.ZipInfo(name), code["ZipFile"])
            archive.comment = b"CloudFormation"
        code["ZipFile"] = base64.b64encode(package.getvalue()).decode()
    return code


def _architectures(properties: Json) -> list[str]:
    return list(properties.get("Architectures", ["x86_64"]))


async def _at_rest(reference: str) -> Json:
    """The function's record, once no change to it is under way."""
    name = lambda_svc._resolve_name(reference)
    while "change" in lambda_svc._functions.get(name, {}):
        await asyncio.sleep(0.02)
    _succeed(lambda_svc._get_function_config(name))
    function: Json = lambda_svc._functions[name]
    return function


def _conclude(function: Json, old: Json, new: Json) -> Made:
    provisioners._reconcile_tag_map(function["tags"], old, new)
    for key, (member, convert) in _SIDE_SETTINGS.items():
        if key in new:
            function[member] = convert(new[key])
        elif key in old:
            function[member] = None
    config = function["config"]
    snap_start = {f"SnapStartResponse.{key}": value for key, value in config["SnapStart"].items()}
    return config["FunctionName"], {"Arn": config["FunctionArn"], **snap_start}


async def _create_function(logical_id: str, properties: Json, stack: str) -> Made:
    name = properties.get("FunctionName") or (
        f"{f'{stack}-{logical_id}'[:51]}-{secrets.token_hex(6).upper()}"
    )
    fixed = ("PackageType", "TenancyConfig", "DurableConfig", "CapacityProviderConfig")
    request = {
        **{key: properties[key] for key in fixed if key in properties},
        **_settings({}, properties),
        "FunctionName": name,
        "Code": _code(properties),
        "Architectures": _architectures(properties),
        # Set below, unchecked: a test's template may name a role that it never creates.
        "Role": "",
    }
    _succeed(lambda_svc._create_function(request))
    function = lambda_svc._functions[name]
    function["config"]["Role"] = properties.get("Role", "")
    function_updates.finish(function)
    return _conclude(function, {}, properties)


async def _update_function(name: str, old: Json, new: Json, *_: Any) -> Made:
    function = await _at_rest(name)
    if any(old.get(key) != new.get(key) for key in _DEFAULTS):
        _succeed(lambda_svc._update_config(name, _settings(old, new)))
    # Compared with the previous template, not with what runs: code that drifted stays.
    if old.get("Code") != new.get("Code") or _architectures(old) != _architectures(new):
        request = {**_code(new), "Architectures": _architectures(new)}
        if "change" in function:
            function_updates.finish(function)
        _succeed(lambda_svc._update_code(name, request))
    # Where the resource has time left, the update runs its course, and refuses other callers.
    if "change" in function and pace.current.resource_seconds / 2 < pace.current.update_seconds:
        function_updates.finish(function)
    return _conclude(function, old, new)


async def _delete_function(name: str, _properties: Json) -> None:
    lambda_svc._delete_function(name, {})


async def _create_version(_logical_id: str, properties: Json, _stack: str) -> Made:
    function = await _at_rest(properties["FunctionName"])
    if existing := versions.duplicate_for_stack(function):
        raise ValueError(
            f"A version for this Lambda function exists ( {existing['Version']} ). "
            "Modify the function to create a new version."
        )
    request = {k: _text(properties[k]) for k in ("Description", "CodeSha256") if k in properties}
    published = _succeed(lambda_svc._publish_version(function["config"]["FunctionName"], request))
    config = function["versions"][published["Version"]]["config"]
    while config["State"] == "Pending":
        await asyncio.sleep(0.02)
    if config["State"] == "Failed":
        raise ValueError(f"Version {config['Version']} did not stabilize: {config['StateReason']}")
    return config["FunctionArn"], {key: config[key] for key in ("Version", "FunctionArn")}


async def _update_version(arn: str, *_: Any) -> Made:
    # Every property that matters here replaces the resource instead.
    return arn, {"Version": arn.rpartition(":")[2], "FunctionArn": arn}


async def _delete_version(arn: str, _properties: Json) -> None:
    name, number = lambda_svc._resolve_name_and_qualifier(arn)
    reply = lambda_svc._delete_function(name, {}, number)
    if reply[0] != 404:
        _succeed(reply)


def _with_version_as_text(properties: Json) -> Json:
    return {**properties, "FunctionVersion": str(properties.get("FunctionVersion", "$LATEST"))}


def _create_alias(original: Original, logical_id: str, properties: Json, stack: str) -> Any:
    properties = _with_version_as_text(properties)
    name = lambda_svc._resolve_name(properties["FunctionName"])
    _succeed(lambda_svc._get_function_config(name, properties["FunctionVersion"]))
    routing = provisioners._lambda_alias_routing_config(properties)
    if refusal := aliases.refusal(name, properties | {"RoutingConfig": routing}):
        _succeed(refusal)
    return original(logical_id, properties, stack)


def _update_alias(original: Original, arn: str, old: Json, new: Json, *args: Any) -> Any:
    return original(arn, _with_version_as_text(old), _with_version_as_text(new), *args)


def _create_layer(_original: Original, logical_id: str, properties: Json, _stack: str) -> Made:
    name = properties.get("LayerName", logical_id)
    missing = function_updates.missing_code(properties.get("Content", {}))
    arn = _succeed(missing or lambda_svc._publish_layer_version(name, properties))[
        "LayerVersionArn"
    ]
    return arn, {"LayerVersionArn": arn}


def install() -> None:
    handlers = provisioners._RESOURCE_HANDLERS
    for kind, create, update, delete in (
        (FUNCTION, _create_function, _update_function, _delete_function),
        (VERSION, _create_version, _update_version, _delete_version),
    ):
        handlers[kind].update(
            create=blocking(create), update=blocking(update), delete=blocking(delete)
        )
    wrap(handlers[ALIAS], "create")(_create_alias)
    wrap(handlers[ALIAS], "update")(_update_alias)
    wrap(handlers[LAYER], "create")(_create_layer)
    provisioners._REPLACING_PROPERTIES[ALIAS] = ("FunctionName", "Name")
    provisioners._REPLACING_PROPERTIES[VERSION] = (
        "CodeSha256",
        "Description",
        "FunctionName",
        "ProvisionedConcurrencyConfig",
        "RuntimePolicy",
    )
    # These two may have to wait for an update that a client started.
    wrap(stacks, "_runs_on_worker_thread")(
        lambda original, kind: kind in (FUNCTION, VERSION) or original(kind)
    )
    # An update is two calls, so one that failed may have changed something.
    wrap(stacks, "_sends_back_failed_update")(
        lambda original, kind: kind == FUNCTION or original(kind)
    )
