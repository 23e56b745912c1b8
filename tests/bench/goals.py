"""Compares hotdrop's times with the floor's and a peer's."""

from collections.abc import Mapping

from bench.results import Check, duration, ratio, skipped

Samples = Mapping[str, list[float]]


def against_floor(samples: Samples, most: float, case: str = "hotdrop", label: str = "") -> Check:
    ours, floor = samples[case], samples["floor"]
    over = ratio(ours, floor)
    measured = f"{label}{duration(ours)}: {over:.2f} x the floor of {duration(floor)}"
    return Check(measured, f"At most {most} x", over <= most)


def against_peer(samples: Samples, name: str, least: float) -> Check:
    goal = f"At least {least} x"
    if name not in samples:
        return skipped(f"{goal} as fast as `{name}`")
    lead = ratio(samples[name], samples["hotdrop"])
    measured = f"{lead:.1f} x as fast as `{name}`, at {duration(samples[name])}"
    return Check(measured, goal, lead >= least)
