"""Checks that an upgrade loses nothing of what `hotdrop history` showed before it."""

from collections.abc import Sequence
from typing import Any

from sandbox import expect
from target import Target


def _lasting_part(report: dict[str, Any]) -> dict[str, Any]:
    """Only the newest deployments keep their plans, and one under way has yet to get its end."""
    passing = {"plan"}
    if not report["finished_at"]:
        passing |= {"state", "error", "finished_at", "waiting_for"}
    return {field: value for field, value in report.items() if field not in passing}


class Histories:
    """The targets' histories as they are when this is made."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.before = [(target, target.run("history")) for target in targets]
        for target, history in self.before:
            if not (history["deployments"] and history["releases"]):
                raise SystemExit(f"{target.key} has no history to compare")

    def check_intact(self) -> None:
        for target, before in self.before:
            now = target.run("history")
            lost = [
                report
                for report in map(_lasting_part, before["deployments"])
                if not any(report.items() <= other.items() for other in now["deployments"])
            ]
            lost += [release for release in before["releases"] if release not in now["releases"]]
            expect(f"{target.name}: lost from its history", lost, [])
