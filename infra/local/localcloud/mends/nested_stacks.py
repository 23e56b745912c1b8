"""A nested stack goes through the same engine as any other.

MiniStack has a second, smaller engine for them, which forgets attributes and knows no
transforms, dynamic references or rollback.
"""

import copy
import json
import secrets
import uuid
from typing import Any

from ministack.core.responses import get_region, now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import engine, handlers, helpers, provisioners, stacks

from localcloud.mends.stack_events import STACK, announce
from localcloud.patching import Json, await_on_loop

#: What a rollback puts back.
_RESTORED = (
    "Outputs",
    "Parameters",
    "Tags",
    "_conditions",
    "_resolved_params",
    "_resources",
    "_template",
    "_template_body",
)


def _desired(properties: Json, parent: str) -> Json:
    """The members of a child's record that its parent's resource decides."""
    body, error = helpers._resolve_template({"TemplateURL": [properties.get("TemplateURL", "")]})
    if error or not body:
        raise ValueError(f"S3 error: cannot read TemplateURL {properties.get('TemplateURL')}")
    given = [
        {"Key": key, "Value": value if isinstance(value, str) else json.dumps(value)}
        for key, value in properties.get("Parameters", {}).items()
    ]
    template = engine._parse_template(body)
    provisioners._check_nested_stack_capabilities(parent, template)
    template = engine._apply_transforms(template, given)
    values = engine._resolve_parameters(template, given)
    conditions = engine._evaluate_conditions(template, values)
    engine.validate_template_support(template, conditions, params=values)
    tags = provisioners._tag_map(properties.get("Tags"))
    return {
        "Capabilities": cloudformation._stacks[parent].get("Capabilities", []),
        "LastUpdatedTime": now_iso(),
        "Parameters": [
            {"ParameterKey": key, "ParameterValue": value["Value"], "NoEcho": value["NoEcho"]}
            for key, value in values.items()
        ],
        "Tags": [{"Key": k, "Value": v} for k, v in tags.items() if not k.startswith("aws:")],
        "_conditions": conditions,
        "_resolved_params": values,
        "_template": template,
        "_template_body": body,
    }


async def _deploy(child: Json, previous: Json | None) -> tuple[str, Json]:
    name, arn = child["StackName"], child["StackId"]
    verb = "UPDATE" if previous else "CREATE"
    announce(child, f"{verb}_IN_PROGRESS")
    await stacks._deploy_stack_async(
        name,
        arn,
        child["_template"],
        child["_resolved_params"],
        False,
        child["Tags"],
        is_update=previous is not None,
        previous_stack=previous,
    )
    if child["StackStatus"] == f"{verb}_COMPLETE":
        return arn, {f"Outputs.{o['OutputKey']}": o["OutputValue"] for o in child["Outputs"]}
    failures = [e for e in cloudformation._stack_events[arn] if "FAILED" in e["ResourceStatus"]]
    reason = failures[-1]["ResourceStatusReason"] if failures else child["StackStatus"]
    if previous is None:
        await stacks._delete_stack_async(name, arn)
    raise ValueError(f"Embedded stack {arn} was not successfully {verb.lower()}d: {reason}")


async def _create(logical_id: str, properties: Json, parent_name: str) -> tuple[str, Json]:
    parent = cloudformation._stacks[parent_name]
    name = f"{parent_name}-{logical_id}-{secrets.token_hex(6).upper()}"
    child = cloudformation._stacks[name] = {
        **_desired(properties, parent_name),
        "StackName": name,
        "StackId": f"{parent['StackId'].partition('/')[0]}/{name}/{uuid.uuid4()}",
        "ParentId": parent["StackId"],
        "RootId": parent.get("RootId", parent["StackId"]),
        "CreationTime": now_iso(),
        "Outputs": [],
        "_parent_stack_name": parent_name,
        "_region": get_region(),
        "_resources": {},
    }
    return await _deploy(child, None)


async def _update(arn: str, _old: Json, new: Json, parent_name: str) -> tuple[str, Json]:
    child = handlers._resolve_stack(arn)
    previous = {key: copy.deepcopy(child[key]) for key in _RESTORED}
    child.update(_desired(new, parent_name))
    return await _deploy(child, previous)


async def _delete(arn: str, _properties: Json) -> None:
    child = handlers._resolve_stack(arn)
    if child is None or child["StackStatus"] == "DELETE_COMPLETE":
        return
    await stacks._delete_stack_async(child["StackName"], arn)
    if child["StackStatus"] != "DELETE_COMPLETE":
        reason = child["StackStatusReason"]
        raise ValueError(f"Embedded stack {arn} was not successfully deleted: {reason}")


def install() -> None:
    steps: dict[str, Any] = {"create": _create, "update": _update, "delete": _delete}
    provisioners._RESOURCE_HANDLERS[STACK] = {
        verb: lambda *args, step=step: await_on_loop(step(*args)) for verb, step in steps.items()
    }
