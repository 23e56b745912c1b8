"""Works out what an operation on a parent stack would change inside a nested stack."""

import copy
import dataclasses
from dataclasses import dataclass
from typing import Any

from ministack.services.cloudformation import changesets, engine, provisioners, stacks

from localcloud.mends import nested_templates
from localcloud.mends.nested_templates import Source
from localcloud.mends.stack_events import STACK
from localcloud.patching import Json, Original, wrap

#: Stands in for a value that is known only at execution, where no previous value can.
_PLACEHOLDER = "{{IntrinsicFunction}}"


@dataclass(frozen=True)
class Preview:
    """A stack, what an operation would give it, and the changes that follow."""

    stack: Json
    template: Json
    parameters: Json
    tags: list[Json]
    changes: list[Json]
    #: The parameters whose values are known only at execution.
    unknown: frozenset[str] = frozenset()

    def is_known(self, value: Any) -> bool:
        """Whether an expression of the template can be evaluated before execution."""
        listed = {c["ResourceChange"]["LogicalResourceId"]: c for c in self.changes}
        for name, attribute in engine._intrinsic_references(value):
            if name in self.unknown:
                return False
            if name in listed and (
                attribute or listed[name]["ResourceChange"].get("Replacement") != "False"
            ):
                return False
        return True

    def evaluate(self, value: Any) -> Any:
        resolved = engine._resolve_refs(
            copy.deepcopy(value),
            self.stack["_resources"],
            self.parameters,
            engine._evaluate_conditions(self.template, self.parameters),
            self.template.get("Mappings", {}),
            self.stack["StackName"],
            self.stack["StackId"],
        )
        return engine._resolve_dynamic_references(resolved)[0]

    def properties(self, logical_id: str) -> Json:
        return dict(self.template["Resources"][logical_id].get("Properties") or {})


def _arguments(parent: Preview, logical_id: str, child: Json) -> tuple[Json, frozenset[str]]:
    """The values passed to a child, and the names of those that are only stand-ins."""
    written = parent.properties(logical_id).get("Parameters", {})
    if "Fn::If" in written:
        known = parent.is_known(written)
        values = parent.evaluate({"Chosen": written}).get("Chosen", {})
        unknown = frozenset(() if known else values)
    else:
        unknown = frozenset(key for key, value in written.items() if not parent.is_known(value))
        values = parent.evaluate({k: v for k, v in written.items() if k not in unknown})
    previous = child["_resolved_params"]
    stand_ins = {key: previous.get(key, {}).get("Value", _PLACEHOLDER) for key in unknown}
    return values | stand_ins, unknown


def _unconstrained(source: Source, unknown: frozenset[str]) -> Source:
    """A stand-in value cannot be held to its parameter's type, constraints or rules."""
    if not unknown:
        return source
    template = copy.deepcopy(source.expanded)
    template.pop("Rules", None)
    declared = template.get("Parameters", {})
    for name in unknown & declared.keys():
        kind = "CommaDelimitedList" if "List" in declared[name].get("Type", "") else "String"
        declared[name] = {"Type": kind, "NoEcho": declared[name].get("NoEcho", False)}
    return dataclasses.replace(source, expanded=template)


def _tags(parent: Preview, logical_id: str) -> list[Json]:
    own = parent.evaluate({"Tags": parent.properties(logical_id).get("Tags", [])})
    merged = provisioners._with_stack_tags(STACK, own, parent.tags, "", "", logical_id)
    return nested_templates.stack_tags(merged)


def of_child(parent: Preview, logical_id: str, child: Json, source: Source) -> Preview:
    values, unknown = _arguments(parent, logical_id, child)
    given = nested_templates.given_parameters(values)
    template = nested_templates.transformed(_unconstrained(source, unknown), given)
    parameters = engine._resolve_parameters(template, given)
    conditions = engine._evaluate_conditions(template, parameters)
    engine.validate_template_support(template, conditions, params=parameters)

    previous, tags = child["_resolved_params"], _tags(parent, logical_id)
    evaluations = {
        name: "Dynamic" if name in unknown else "Static"
        for name, parameter in parameters.items()
        if name in unknown or parameter["Value"] != previous.get(name, {}).get("Value")
    }
    identity = child["StackName"], child["StackId"]
    changes = stacks._diff_resources(
        changesets._resolve_props_for_diff(child["_template"], previous, *identity),
        changesets._resolve_props_for_diff(template, parameters, *identity),
        child["_resources"],
        template,
        evaluations,
        child["_resources"] if stacks._stack_tags_changed(child, tags, True) else (),
    )
    return Preview(child, template, parameters, tags, changes, unknown)


def _reference_details(original: Original, resource: Json, replacements: Json, changed: Any) -> Any:
    """MiniStack calls every parameter's change static. `of_child` passes each one's evaluation."""
    found = original(resource, replacements, changed)
    if isinstance(changed, dict):
        for detail in (detail for details in found.values() for detail in details):
            if detail["ChangeSource"] == "ParameterReference":
                detail["Evaluation"] = changed[detail["CausingEntity"]]
    return found


def install() -> None:
    wrap(stacks, "_reference_details")(_reference_details)
