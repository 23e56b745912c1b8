"""`FilterLogEvents` answers in pages, and each event has an id that never changes."""

import json
import uuid
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ministack.core.responses import json_response
from ministack.services import cloudwatch_logs

from localcloud import wire
from localcloud.patching import Json, Original, wrap

#: AWS may answer with fewer events than the limit. Small pages expose a client that reads one.
PAGE_EVENTS = 1000

#: An event's timestamp, its stream, and its rank among the stream's events with that timestamp.
#: Events that arrive between two pages do not change the position of any other event.
Position = tuple[int, str, int]


def _append(original: Original, stream: Json, events: list[Json]) -> None:
    for event in events:
        if "eventId" not in event:
            event["eventId"] = str(uuid.uuid4())
    original(stream, events)


def _positioned(group: Json, request: Json) -> Iterator[tuple[Position, Json]]:
    names, prefix = request.get("logStreamNames"), request.get("logStreamNamePrefix", "")
    start, end = request.get("startTime", 0), request.get("endTime", float("inf"))
    for name, stream in list(group["streams"].items()):
        if not name.startswith(prefix) or (names and name not in names):
            continue
        previous, rank = None, 0
        for event in list(stream["events"]):
            stamp = event["timestamp"]
            previous, rank = stamp, rank + 1 if stamp == previous else 0
            if start <= stamp <= end:
                yield (stamp, name, rank), event


def _filter(original: Original, request: Json) -> Any:
    group = cloudwatch_logs._log_groups.get(cloudwatch_logs._resolve_log_group_name(request))
    if group is None:
        return original(request)
    after: Position = (-1, "", 0)
    if "nextToken" in request:
        try:
            stamp, name, rank = json.loads(bytes.fromhex(request["nextToken"]))
            after = (int(stamp), str(name), int(rank))
        except (TypeError, ValueError):
            problem = "The specified nextToken is invalid."
            return wire.json_error(400, "InvalidParameterException", problem)
    matches = cloudwatch_logs._compile_filter_pattern(request.get("filterPattern", ""))
    ordered = sorted(_positioned(group, request), key=lambda entry: entry[0])
    rest = ((at, event) for at, event in ordered if at > after and matches(event["message"]))
    page = list(islice(rest, min(request.get("limit", PAGE_EVENTS), PAGE_EVENTS)))
    events = [event | {"logStreamName": position[1]} for position, event in page]
    reply: Json = {"events": events, "searchedLogStreams": []}
    if page and any(rest):
        reply["nextToken"] = json.dumps(page[-1][0]).encode().hex()
    return json_response(reply)


def install() -> None:
    wrap(cloudwatch_logs, "_append_log_events")(_append)
    wrap(cloudwatch_logs, "_filter_log_events")(_filter)
