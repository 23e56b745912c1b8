"""`GetMetricData` works in whole minutes, matches dimensions exactly, and checks its queries."""

import re
from collections import defaultdict
from typing import Any

from ministack.services import cloudwatch

from localcloud.patching import Json, Original, wrap

_ID = re.compile(r"[a-z][a-zA-Z0-9_]*")
_SHORT_PERIODS = (1, 5, 10, 20, 30)


def _problem(queries: list[Json], start: float | None, end: float | None) -> str | None:
    ids = [query.get("Id", "") for query in queries]
    if start is None or end is None or not queries:
        return "The parameters MetricDataQueries, StartTime and EndTime are required."
    if start > end:
        return "The parameter StartTime must be less than parameter EndTime."
    if len(ids) > 500:
        return "The collection MetricDataQueries must not have a size greater than 500."
    if len(set(ids)) < len(ids):
        return "The values for parameter id in MetricDataQueries are not unique."
    for query in queries:
        if not _ID.fullmatch(query.get("Id", "")):
            return f"The value {query.get('Id')} for parameter Id is not matching ^{_ID.pattern}$."
        period = query["MetricStat"].get("Period", 0)
        if period not in _SHORT_PERIODS and (period <= 0 or period % 60):
            return "The parameter Period must be a multiple of 60, or one of 1, 5, 10, 20 and 30."
    return None


def _result(query: Json, start: float, end: float, ascending: bool) -> Json:
    metric, period = query["MetricStat"]["Metric"], query["MetricStat"]["Period"]
    dimensions = cloudwatch._dims_key(cloudwatch._dims_from_list(metric.get("Dimensions") or []))
    key = (metric.get("Namespace"), metric.get("MetricName"), dimensions)
    # CloudWatch stores a value under the start of its minute, so a minute is never cut in two.
    step = min(period, 60)
    start -= start % step
    periods: defaultdict[float, list[Json]] = defaultdict(list)
    for point in cloudwatch._metrics.get(key) or []:
        stamp = point["Timestamp"] // step * step
        if start <= stamp < end:
            periods[start + (stamp - start) // period * period].append(point)
    stat = query["MetricStat"].get("Stat")
    values = {
        cloudwatch._ts_iso(stamp): float(value)
        for stamp, points in sorted(periods.items(), reverse=not ascending)
        if (value := cloudwatch._stat_value(cloudwatch._calc_stats(points), stat, points))
        is not None
    }
    return {
        "Id": query["Id"],
        "Label": query.get("Label", metric.get("MetricName")),
        "Timestamps": list(values),
        "Values": list(values.values()),
        "StatusCode": "Complete",
    }


def _get(original: Original, form: Json, request: Json, is_cbor: bool, is_json: bool) -> Any:
    queries = request.get("MetricDataQueries", [])
    if not (is_cbor or is_json) or any("MetricStat" not in query for query in queries):
        return original(form, request, is_cbor, is_json)
    start, end = (cloudwatch._parse_ts(request.get(name)) for name in ("StartTime", "EndTime"))
    if problem := _problem(queries, start, end):
        return cloudwatch._error("ValidationError", problem, 400, is_json, is_cbor)
    ascending = request.get("ScanBy") == "TimestampAscending"
    results = [_result(q, start, end, ascending) for q in queries if q.get("ReturnData", True)]
    if is_cbor:
        results = [cloudwatch._cbor_metric_data_result(result) for result in results]
    reply = cloudwatch._cbor_ok if is_cbor else cloudwatch._json_ok
    return reply({"MetricDataResults": results, "Messages": []})


def install() -> None:
    wrap(cloudwatch, "_get_metric_data")(_get)
