"""A changed `Fn::GetStackOutput` value is reason enough for an update.

MiniStack resolves the function at each update, but refuses an update that changes nothing else.
A change set does not list the resources affected, because it compares only the two templates.
"""

import copy
from typing import Any

from ministack.services.cloudformation import engine, handlers, stacks

from localcloud.patching import Json, Original, wrap


def _reads_output(value: Any) -> bool:
    if isinstance(value, dict):
        return "Fn::GetStackOutput" in value or any(map(_reads_output, value.values()))
    return isinstance(value, list) and any(map(_reads_output, value))


def _differs(stack: Json) -> bool:
    template, resources = stack["_template"], stack["_resources"]
    parameters, conditions = stack["_resolved_params"], stack.get("_conditions", {})
    rest = template.get("Mappings", {}), stack["StackName"], stack["StackId"]
    for logical_id, resource in resources.items():
        written = template["Resources"].get(logical_id, {}).get("Properties")
        if not _reads_output(written):
            continue
        now = engine._resolve_refs(copy.deepcopy(written), resources, parameters, conditions, *rest)
        now, _ = engine._resolve_dynamic_references(
            now, resource.get("_dynamic"), reuse_ssm=True, reuse_secrets=True
        )
        if now != resource["Properties"]:
            return True
    written = template.get("Outputs", {})
    if not _reads_output(written):
        return False
    outputs, _ = stacks._resolve_stack_outputs(written, conditions, resources, parameters, *rest)
    return bool(outputs != stack["Outputs"])


def are_stale(stack: Json) -> bool:
    """Whether an output that `stack` read from another stack has changed since."""
    try:
        return _differs(stack)
    except ValueError:
        # The output is gone. The update goes ahead, and fails with that reason.
        return True


def _has_no_updates(original: Original, stack: Json, *args: Any) -> bool:
    return bool(original(stack, *args)) and not are_stale(stack)


def install() -> None:
    wrap(handlers, "_stack_has_no_updates")(_has_no_updates)
