"""`hotdrop push` of one function with a large package at AWS's pace, beside the floor."""

from collections.abc import Callable

from bench import deployer
from bench.floor import Floor
from bench.options import Options
from bench.project import Project
from bench.results import MB, Result
from bench.rounds import in_turn
from bench.rows.push import COLD, WARM, against_floor
from bench.workload import Stack, new_build


def measure(options: Options) -> Result:
    size = options.size(50) * MB
    with deployer.installed(options) as hotdrop:
        project, floor = Project(hotdrop, Stack("large")), Floor(hotdrop.cloud)
        hotdrop.cloud.set_pace("aws")
        rivals: dict[str, Callable[[], float]] = {
            "floor": lambda: floor.swap(size),
            WARM: lambda: project.swap(new_build(size)).seconds,
            COLD: lambda: project.swap(new_build(size), cold=True).seconds,
        }
        samples = in_turn(rivals, options.rounds(3))

    checks = against_floor(samples)
    return Result(f"The same, with a {size // MB} MB package", checks, samples)
