"""The rows of the table, by the names that `--rows` takes."""

from collections.abc import Callable
from functools import partial

from bench.options import Options
from bench.results import Result
from bench.rows import (
    among,
    app,
    cold,
    diff,
    fresh,
    hundred,
    large,
    latency,
    memory,
    one,
    push,
    reconcile,
    rollback,
    settling,
    targets,
    usage,
    watch,
)

Row = Callable[[Options], Result]

#: These are measured at AWS's pace, and the other rows at the local cloud's fast one.
PACED_ROWS: dict[str, Row] = {
    "push": push.measure,
    "large": large.measure,
    "watch-paced": partial(watch.measure, pace="aws"),
    "rollback": rollback.measure,
    "settling": settling.measure,
    "fresh": fresh.measure,
}
ROWS: dict[str, Row] = PACED_ROWS | {
    "one": one.measure,
    "latency": latency.measure,
    "watch": watch.measure,
    "among": among.measure,
    "hundred": hundred.measure,
    "targets": targets.measure,
    "app": app.measure,
    "diff": diff.measure,
    "cold": cold.measure,
    "memory": memory.measure,
    "reconcile": reconcile.measure,
    "cost": usage.measure,
}
