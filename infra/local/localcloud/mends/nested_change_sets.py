"""`IncludeNestedStacks`: each nested stack gets a change set that shares the fate of the root's."""

import dataclasses
import uuid
from typing import Any
from xml.etree import ElementTree

from ministack.core.responses import now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import handlers, helpers

from localcloud import wire
from localcloud.mends import change_sets, nested_previews, nested_stacks, nested_templates
from localcloud.mends.nested_changes import is_speculative
from localcloud.mends.nested_previews import Preview
from localcloud.mends.nested_templates import Source
from localcloud.mends.stack_events import STACK, announce
from localcloud.patching import Json, Original, Reply, wrap

_NS = f"{{{helpers.CFN_NS}}}"
_NO_CHANGES = (
    "The submitted information didn't contain changes. "
    "Submit different information to create a change set."
)


def _fail(change_set: Json, reason: str) -> None:
    change_set.update(Status="FAILED", ExecutionStatus="UNAVAILABLE", StatusReason=reason)


def _new_child_set(parent: Json, logical_id: str, stack: Json) -> Json:
    name = f"{parent['ChangeSetName']}-{logical_id}"[:115] + f"-{uuid.uuid4().hex[:12].upper()}"
    arn = f"{parent['ChangeSetId'].partition('/')[0]}/{name}/{uuid.uuid4()}"
    change_set = cloudformation._change_sets[arn] = {
        "ChangeSetId": arn,
        "ChangeSetName": name,
        "ChangeSetType": "CREATE" if stack["StackStatus"] == "REVIEW_IN_PROGRESS" else "UPDATE",
        "StackId": stack["StackId"],
        "StackName": stack["StackName"],
        "ParentChangeSetId": parent["ChangeSetId"],
        "RootChangeSetId": parent.get("RootChangeSetId", parent["ChangeSetId"]),
        "IncludeNestedStacks": True,
        "Capabilities": parent["Capabilities"],
        "CreationTime": now_iso(),
        "Status": "CREATE_COMPLETE",
        "ExecutionStatus": "UNAVAILABLE",
        "StatusReason": "Only executable from the root change set.",
        "Changes": [],
    }
    return change_set


def _add_child(parent_set: Json, parent: Preview, change: Json) -> Json:
    """Makes the change set of the nested stack that `change` adds or modifies."""
    logical_id = change["LogicalResourceId"]
    stack = handlers._resolve_stack(change.get("PhysicalResourceId"))
    if stack is None:
        stack = nested_stacks.new_record(parent.stack, logical_id)
        announce(stack, "REVIEW_IN_PROGRESS")
    child_set = _new_child_set(parent_set, logical_id, stack)
    change.update(ChangeSetId=child_set["ChangeSetId"], PhysicalResourceId=stack["StackId"])
    try:
        url = parent.evaluate(parent.properties(logical_id).get("TemplateURL", ""))
        source = nested_templates.read(url)
        preview = nested_previews.of_child(parent, logical_id, stack, source)
    except Exception as error:
        # A malformed template can make MiniStack raise any exception.
        _fail(child_set, str(error))
        return child_set
    child_set.update(
        Changes=preview.changes,
        Parameters=[
            {"ParameterKey": key, "ParameterValue": "****" if value["NoEcho"] else value["Value"]}
            for key, value in preview.parameters.items()
        ],
        Tags=preview.tags,
        _template=preview.template,
        _template_body=source.body,
        _resolved_params=preview.parameters,
    )
    _look_inside(child_set, preview)
    parent_set["_sources"][logical_id] = dataclasses.replace(
        source, children=child_set["_sources"], stack_id=stack["StackId"]
    )
    return child_set


def _look_inside(change_set: Json, preview: Preview) -> None:
    """Gives `change_set` its children, and the status that follows from theirs."""
    change_set["_sources"] = {}
    has_changes, broken = False, []
    for change in (entry["ResourceChange"] for entry in preview.changes):
        has_changes |= not is_speculative(change)
        if change["ResourceType"] != STACK or change["Action"] == "Remove":
            continue
        if not preview.is_known(preview.properties(change["LogicalResourceId"]).get("TemplateURL")):
            has_changes = True
            continue
        child_set = _add_child(change_set, preview, change)
        if child_set["Status"] != "FAILED":
            has_changes = True
        elif child_set["StatusReason"] != _NO_CHANGES:
            broken.append(child_set["ChangeSetId"])
    if broken:
        reason = f"Nested change set {broken[0]} was not successfully created: Currently in FAILED."
        _fail(change_set, reason)
    elif not has_changes and not change_sets.has_unlisted_changes(preview.stack, change_set):
        _fail(change_set, _NO_CHANGES)
        change_set["Changes"] = []


def _create(original: Original, params: Json) -> Reply:
    reply: Reply = original(params)
    wanted = helpers._p(params, "IncludeNestedStacks").lower() == "true"
    root = change_sets.requested(params) if wanted and reply[0] == 200 else None
    if root is None:
        return reply
    root["IncludeNestedStacks"] = True
    if root["Status"] == "CREATE_COMPLETE" and root["ChangeSetType"] != "IMPORT":
        stack = cloudformation._stacks[root["StackName"]]
        tags = root["Tags"] if root["_tags_given"] else stack["Tags"]
        preview = Preview(stack, root["_template"], root["_resolved_params"], tags, root["Changes"])
        _look_inside(root, preview)
    return reply


def _describe(original: Original, params: Json) -> Any:
    change_set = change_sets.requested(params)
    if change_set is None:
        return original(params)
    root = cloudformation._change_sets.get(change_set.get("RootChangeSetId"))
    if root and change_set["Status"] != "FAILED" and root["ExecutionStatus"] != "AVAILABLE":
        change_set["ExecutionStatus"] = root["ExecutionStatus"]
    status, headers, body = original(params)
    document = ElementTree.fromstring(body)
    result = document[0]
    included = "true" if change_set.get("IncludeNestedStacks") else "false"
    ElementTree.SubElement(result, f"{_NS}IncludeNestedStacks").text = included
    for key in ("ParentChangeSetId", "RootChangeSetId"):
        if key in change_set:
            ElementTree.SubElement(result, _NS + key).text = change_set[key]
    elements = result.iterfind(f"{_NS}Changes/{_NS}member/{_NS}ResourceChange")
    for element, entry in zip(elements, change_set["Changes"], strict=True):
        if child := entry["ResourceChange"].get("ChangeSetId"):
            ElementTree.SubElement(element, f"{_NS}ChangeSetId").text = child
    body = ElementTree.tostring(document, encoding="utf-8", default_namespace=helpers.CFN_NS)
    return status, headers, body


def _execute(original: Original, params: Json) -> Any:
    """The children get the templates that were reviewed, whatever is in S3 by now."""
    sources: dict[str, Source] = (change_sets.requested(params) or {}).get("_sources", {})
    with nested_templates.pinning(sources):
        return original(params)


def _delete(original: Original, params: Json) -> Any:
    if root := (change_sets.requested(params) or {}).get("RootChangeSetId"):
        message = f"A nested change set can only be deleted with its root change set {root}"
        return wire.query_error(400, "ValidationError", message)
    return original(params)


def _drop_orphans(original: Original, params: Json) -> Any:
    """Child change sets go with their root, and so do the empty stacks that were made for them."""
    reply = original(params)
    for arn, change_set in list(cloudformation._change_sets.items()):
        if change_set.get("RootChangeSetId", arn) not in cloudformation._change_sets:
            del cloudformation._change_sets[arn]
            stack = cloudformation._stacks[change_set["StackName"]]
            if stack["StackStatus"] == "REVIEW_IN_PROGRESS":
                announce(stack, "DELETE_COMPLETE")
    return reply


def install() -> None:
    actions = handlers._ACTION_HANDLERS
    wrap(actions, "CreateChangeSet")(_create)
    wrap(actions, "DescribeChangeSet")(_describe)
    wrap(actions, "ExecuteChangeSet")(_execute)
    wrap(actions, "DeleteChangeSet")(_delete)
    for action in ("DeleteChangeSet", "DeleteStack", "ExecuteChangeSet"):
        wrap(actions, action)(_drop_orphans)
