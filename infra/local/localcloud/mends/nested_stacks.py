"""A nested stack goes through the same engine as any other.

MiniStack has a second, smaller engine for them, which forgets attributes and knows no
transforms, dynamic references or rollback.
"""

import copy
import dataclasses
import secrets
import uuid
from typing import Any

from ministack.core.responses import get_region, now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import engine, handlers, provisioners, stacks

from localcloud.mends import nested_templates
from localcloud.mends.handling import Made
from localcloud.mends.nested_templates import Source
from localcloud.mends.stack_events import STACK, announce
from localcloud.patching import Json, Original, await_on_loop, blocking, wrap

#: The attribute in which a nested stack's resource remembers the template that it deployed.
_SOURCE = "_source"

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


def _desired(source: Source, properties: Json, parent: str) -> Json:
    """The members of a child's record that its parent's resource decides."""
    provisioners._check_nested_stack_capabilities(parent, engine._parse_template(source.body))
    given = nested_templates.given_parameters(properties.get("Parameters", {}))
    template = nested_templates.transformed(source, given)
    values = engine._resolve_parameters(template, given)
    conditions = engine._evaluate_conditions(template, values)
    engine.validate_template_support(template, conditions, params=values)
    return {
        "Capabilities": cloudformation._stacks[parent].get("Capabilities", []),
        "LastUpdatedTime": now_iso(),
        "Parameters": [
            {"ParameterKey": key, "ParameterValue": value["Value"], "NoEcho": value["NoEcho"]}
            for key, value in values.items()
        ],
        "Tags": nested_templates.stack_tags(properties),
        "_conditions": conditions,
        "_resolved_params": values,
        "_template": template,
        "_template_body": source.body,
    }


def _sources(resources: Json) -> dict[str, Source]:
    return {
        logical_id: resource["Attributes"][_SOURCE]
        for logical_id, resource in resources.items()
        if resource["ResourceType"] == STACK
    }


async def _deploy(child: Json, source: Source, previous: Json | None) -> Made:
    name, arn = child["StackName"], child["StackId"]
    verb = "UPDATE" if previous else "CREATE"
    announce(child, f"{verb}_IN_PROGRESS")
    with nested_templates.pinning(source.children):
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
        outputs = {f"Outputs.{o['OutputKey']}": o["OutputValue"] for o in child["Outputs"]}
        deployed = dataclasses.replace(
            source, children=_sources(child["_resources"]), stack_id=None
        )
        return arn, outputs | {_SOURCE: deployed}
    failures = [e for e in cloudformation._stack_events[arn] if "FAILED" in e["ResourceStatus"]]
    reason = failures[-1]["ResourceStatusReason"] if failures else child["StackStatus"]
    if previous is None:
        await stacks._delete_stack_async(name, arn)
    raise ValueError(f"Embedded stack {arn} was not successfully {verb.lower()}d: {reason}")


def new_record(parent: Json, logical_id: str) -> Json:
    """Registers an empty stack under `parent`. The caller announces its first status."""
    name = f"{parent['StackName']}-{logical_id}-{secrets.token_hex(6).upper()}"
    child = cloudformation._stacks[name] = {
        "StackName": name,
        "StackId": f"{parent['StackId'].partition('/')[0]}/{name}/{uuid.uuid4()}",
        "ParentId": parent["StackId"],
        "RootId": parent.get("RootId", parent["StackId"]),
        "CreationTime": now_iso(),
        "LastUpdatedTime": now_iso(),
        "Outputs": [],
        "_parent_stack_name": parent["StackName"],
        "_region": get_region(),
        "_resolved_params": {},
        "_resources": {},
        "_template": {},
    }
    return child


async def _create(logical_id: str, properties: Json, parent_name: str) -> Made:
    source = nested_templates.source_for(logical_id, properties)
    desired = _desired(source, properties, parent_name)
    parent = cloudformation._stacks[parent_name]
    child = handlers._resolve_stack(source.stack_id) or new_record(parent, logical_id)
    child.update(desired)
    return await _deploy(child, source, None)


async def _update(arn: str, new: Json, parent_name: str, logical_id: str) -> Made:
    source = nested_templates.source_for(logical_id, new)
    child = handlers._resolve_stack(arn)
    previous = {key: copy.deepcopy(child[key]) for key in _RESTORED}
    child.update(_desired(source, new, parent_name))
    return await _deploy(child, source, previous)


async def _delete(arn: str, _properties: Json) -> None:
    child = handlers._resolve_stack(arn)
    if child is None or child["StackStatus"] == "DELETE_COMPLETE":
        return
    await stacks._delete_stack_async(child["StackName"], arn)
    if child["StackStatus"] != "DELETE_COMPLETE":
        reason = child["StackStatusReason"]
        raise ValueError(f"Embedded stack {arn} was not successfully deleted: {reason}")


def _update_resource(
    original: Original, kind: str, physical_id: str, old: Json, new: Json, *args: Any
) -> Any:
    """A nested stack is updated even with equal properties, since its template may differ."""
    if kind != STACK:
        return original(kind, physical_id, old, new, *args)
    parent_name, logical_id, *_ = args
    return await_on_loop(_update(physical_id, new, parent_name, logical_id))


async def _roll_back(
    original: Original, name: str, arn: str, stack: Json, operation: Json, *args: Any, **kwargs: Any
) -> None:
    before = _sources((operation.get("previous_stack") or {}).get("_resources", {}))
    for logical_id, source in _sources(stack["_resources"]).items():
        if source != before.get(logical_id, source):
            # MiniStack reverts only resources whose properties differ. The rollback then
            # restores the previous records, which drops this marker.
            stack["_resources"][logical_id]["Properties"]["(template changed)"] = True
    await original(name, arn, stack, operation, *args, **kwargs)


async def _revert_update(
    original: Original, arn: str, name: str, logical_id: str, *args: Any
) -> None:
    previous_record = args[-1]
    sources = _sources({logical_id: previous_record}) if previous_record else {}
    with nested_templates.pinning(sources):
        await original(arn, name, logical_id, *args)


def install() -> None:
    wrap(provisioners, "_update_resource")(_update_resource)
    wrap(stacks, "_roll_back_operation")(_roll_back)
    wrap(stacks, "_revert_update")(_revert_update)
    steps = {"create": blocking(_create), "delete": blocking(_delete)}
    provisioners._RESOURCE_HANDLERS[STACK] = steps
