"""A nested stack always counts as changed, because its template in S3 may have been overwritten."""

from typing import Any

from ministack.services.cloudformation import changesets, handlers, provisioners, stacks

from localcloud.mends.stack_events import STACK
from localcloud.patching import Json, Original, wrap

#: A made-up property. It makes MiniStack list a nested stack, and whatever uses its outputs.
_MARKER = "(template)"

_AUTOMATIC = {
    "Target": {"Attribute": "Properties", "RequiresRecreation": "Never"},
    "Evaluation": "Dynamic",
    "ChangeSource": "Automatic",
}


def is_speculative(change: Json) -> bool:
    """Whether a resource is listed only because a nested stack or another resource may change."""
    details = change.get("Details", [])
    return bool(details) and all(
        detail["Evaluation"] == "Dynamic"
        and detail["ChangeSource"] in ("Automatic", "ResourceAttribute", "ResourceReference")
        for detail in details
    )


def _diff(original: Original, old: Json, new: Json, *args: Any) -> Any:
    marked = {
        logical_id: resource | {"Properties": resource["Properties"] | {_MARKER: True}}
        for logical_id, resource in new.get("Resources", {}).items()
        if resource.get("Type") == STACK
    }
    changes = original(old, {"Resources": new.get("Resources", {}) | marked}, *args)
    for change in (entry["ResourceChange"] for entry in changes):
        if change["Action"] == "Modify" and change["LogicalResourceId"] in marked:
            details = [d for d in change["Details"] if d["Target"].get("Name") != _MARKER]
            edited = any("Name" in detail["Target"] for detail in details)
            change["Details"] = details if edited else [*details, _AUTOMATIC]
    return changes


def _import_changes(original: Original, imported: list[Json], template: Json, diff: Any) -> Any:
    """An import does not update nested stacks, so their presence must not make it fail."""
    certain = [entry for entry in diff if not is_speculative(entry["ResourceChange"])]
    return original(imported, template, certain)


def _has_no_updates(original: Original, stack: Json, *args: Any) -> bool:
    has_children = any(r["ResourceType"] == STACK for r in stack["_resources"].values())
    return not has_children and bool(original(stack, *args))


def install() -> None:
    provisioners._REPLACING_PROPERTIES[STACK] = ()
    wrap(stacks, "_diff_resources")(_diff)
    wrap(changesets, "_import_changes")(_import_changes)
    wrap(handlers, "_stack_has_no_updates")(_has_no_updates)
