"""Which state each sample shows: one of those that a scenario's target went through."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sample:
    target: str
    #: All must hold of the state. `a.b` holds if the field `a` is `b`, or has a field `b` that is
    #: not empty. A leading `!` negates it.
    conditions: tuple[str, ...]

    def matches(self, document: Any) -> bool:
        state = document["content"]["state"]
        return all(
            _has(state, condition.lstrip("!").split(".")) != condition.startswith("!")
            for condition in self.conditions
        )


def _has(value: Any, path: list[str]) -> bool:
    first, *rest = path
    if not isinstance(value, dict):
        return not rest and json.dumps(value).strip('"') == first
    if first not in value:
        return False
    return _has(value[first], rest) if rest else bool(value[first])


def _of(stack: str, *conditions: str) -> Sample:
    return Sample(stack if stack == "self" or "/" in stack else f"stacks/{stack}", conditions)


PHASE = "deployment.phase"
SWAP = "deployment.phase.swapping.stage"
STAGE = "operation.stage"
SETTLE = "operation.purpose.settle"
FUNCTION = "functions/alone"

#: What the first release stores.
RELEASED = {
    "planning": _of("ahead", f"{PHASE}.planning", "!operation"),
    "hotswap-awaiting-approval": _of("approval", f"{PHASE}.approval"),
    "probing": _of("ahead", f"{PHASE}.probing"),
    "ending": _of("stuck", f"{PHASE}.ending"),
    "swap-layers": _of("layer", f"{SWAP}.layers"),
    "swap-functions": _of("pin", f"{SWAP}.functions"),
    "swap-resources": _of("flow", f"{SWAP}.resources"),
    "swap-probes": _of("ahead", f"{SWAP}.probes"),
    "swap-shift": _of("canary", f"{SWAP}.shift.1"),
    "swap-bake": _of("canary", f"{SWAP}.bake.1"),
    "swap-aliases": _of("pin", f"{SWAP}.aliases"),
    "swap-provisioning": _of("pin", f"{SWAP}.provisioning"),
    "swap-proof": _of("self", f"{SWAP}.proof", f"{PHASE}.swapping.proof_rounds.1"),
    "swap-hand-over": _of("self", f"{SWAP}.hand_over"),
    "swap-undo-aliases": _of("cancelled", f"{SWAP}.undo_aliases"),
    "swap-undo-resources": _of("flow", f"{SWAP}.undo_resources"),
    "swap-undo-functions": _of("cancelled", f"{SWAP}.undo_functions"),
    "swap-uncertain": _of("killed", f"{PHASE}.swapping.uncertain"),
    "operation-mend": _of("busy", f"{STAGE}.mend", "record.live"),
    "operation-mend-tried": _of("stillborn", f"{STAGE}.mend.tried"),
    "operation-create": _of("busy", f"{STAGE}.create", "record.live"),
    "operation-create-new-stack": _of("pin", f"{STAGE}.create", "operation.creates_stack"),
    "operation-approval": _of("approval", f"{STAGE}.approval", "record.live"),
    "operation-execute": _of("busy", f"{STAGE}.execute", "record.live"),
    "operation-watch": _of("busy", f"{STAGE}.watch", "record.live"),
    "operation-watch-continued": _of("stuck", f"{STAGE}.watch.continued"),
    "operation-cancelled": _of("busy", "operation.cancelled"),
    "operation-discard-stopped": _of("approval", f"{STAGE}.discard.stopped"),
    "operation-discard-no-changes": _of("same", f"{STAGE}.discard.no_changes"),
    "operation-discard-overtaken": _of("overtaken", f"{STAGE}.discard.overtaken"),
    "operation-decoys": _of("pin", f"{STAGE}.decoys.null"),
    "operation-decoys-run": _of("pin", f"{STAGE}.decoys.stage.functions"),
    "operation-decoys-undo": _of("pin", f"{STAGE}.decoys.stage.undo_functions"),
    "settle-alone": _of("pin", SETTLE, f"{STAGE}.watch", "!deployment"),
    "settle-with-deployment-waiting": _of("ahead", SETTLE, f"{STAGE}.watch", "deployment"),
    "settle-of-nested-stack": _of("nested", SETTLE, "operation.files"),
    "settle-with-foreign-variables": _of("variables", "operation.environments"),
    "settle-failed": _of("refused", "record.settle_error", "!operation"),
    "destroy": _of("pin", "operation.purpose.destroy", f"{STAGE}.mend.tried"),
    "revert-planning": _of("revert", "deployment.reverting", f"{PHASE}.planning"),
    "revert-operating": _of("revert", "deployment.reverting", f"{STAGE}.watch"),
    "self-template-half": _of("self", "deployment.half.template", f"{STAGE}.watch"),
    "self-build-half": _of("self", "deployment.half.build", f"{PHASE}.planning"),
    "drifted": _of("drift", "record.drift.functions", "!repair"),
    "repair": _of("drift", "repair"),
    "source-build": _of("source", "build"),
    "queued-drops": _of("busy", "queued"),
    "requeued-drops": _of("overtaken", "requeued"),
    "unsettled-pin": _of("pin", "record.pins", "record.unsettled", "!deployment", "!operation"),
    "saved-code": _of("shared", "record.saved_code", "!deployment"),
    "garbage": _of("cancelled", "garbage"),
    "function-creating": _of(FUNCTION, f"{PHASE}.swapping", "!record.live"),
    "function-deleting": _of(FUNCTION, f"{PHASE}.deleting", "deployment.report.cause.drop"),
    "function-replacing": _of(FUNCTION, f"{PHASE}.swapping", "record.replacing"),
    "function-destroy": _of(FUNCTION, f"{PHASE}.deleting", "deployment.report.cause.destroy"),
}

#: The optional fields that have been added to the same format since.
LATER = {
    "shared-stack": _of("shared", "record.stack.is_shared"),
    "spacers-due": _of("shared", "record.spacers_due"),
    "spacing": _of("shared", "spacing"),
    "spacers": _of("shared", "record.spacers"),
    "sealed-operation": _of("nested", "operation.seals"),
    "sealed-stack": _of("nested", "record.stack.seals", "!deployment"),
    "retired": _of("pruned", "record.retired"),
    "version-code": _of("pruned", "record.version_code", "!deployment"),
    "past-their-version": _of("moved-on", "record.unsettled.past_their_version"),
    "revert-awaiting-approval": _of("data", "deployment.reverting", f"{STAGE}.approval"),
    "unsettled-refusal": _of("data", "record.unsettled.refusal", "!deployment"),
}
