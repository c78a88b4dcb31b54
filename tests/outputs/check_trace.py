#!/usr/bin/env python3
"""Checks a .trace.json: spans nest strictly, arrows have both ends, and the clocks agree."""

import argparse
import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Span:
    """Times are in nanoseconds."""

    start: int
    end: int
    lane: int
    kind: str
    arrow: int | None


def crossings(spans: list[Span]) -> int:
    open_ends: dict[int, list[int]] = defaultdict(list)
    found = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        ends = open_ends[span.lane]
        while ends and ends[-1] <= span.start:
            ends.pop()
        found += bool(ends) and span.end > ends[-1]
        ends.append(span.end)
    return found


def overlap(spans: list[Span], streams: dict[int, tuple[int, str]]) -> int:
    """For how long at least two streams had a span."""
    edges = [(span.start, 1, span.lane) for span in spans] + [(span.end, -1, span.lane) for span in spans]
    depths: dict[tuple[int, str], int] = {}
    total = previous = 0
    for time, step, lane in sorted(edges):
        total += (time - previous) * (len(depths) > 1)
        depth = depths.pop(streams[lane], 0) + step
        if depth:
            depths[streams[lane]] = depth
        previous = time
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--overlap", action="store_true", help="also fail unless streams overlap")
    parser.add_argument("--most-early", type=float, default=10, metavar="MICROSECONDS")
    arguments = parser.parse_args()

    events = json.loads(arguments.trace.read_text(encoding="utf-8"))["traceEvents"]
    # A stream's further lanes are named "stream 14 (2)" and so on.
    streams = {e["tid"]: (e["pid"], e["args"]["name"].split(" (")[0]) for e in events if e["name"] == "thread_name"}
    spans = []
    for event in (event for event in events if event["ph"] == "X"):
        start, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
        spans.append(Span(start, start + length, event["tid"], event["cat"].split(",")[0], event.get("bind_id")))
    on_gpu = [span for span in spans if span.kind == "gpu"]
    calls = {span.arrow: span for span in spans if span.kind == "host" and span.arrow}
    loose = len(calls.keys() ^ {span.arrow for span in on_gpu if span.arrow})
    leads = [(calls[span.arrow].start - span.start, span.start) for span in on_gpu if span.arrow in calls]
    crossed, together = crossings(spans), overlap(on_gpu, streams)

    last = max((span.end for span in spans), default=0)
    print(f"{len(spans)} spans in {len(streams)} lanes over {last / 1e9:.3f} s, {len(on_gpu)} of them calls on a GPU")
    print(f"{crossed} spans cross another, and {loose} of {len(calls)} arrows lack an end")
    print(f"streams overlap for {together / 1e6:.3f} ms")
    early, when = max(leads, default=(0, 0))
    print(f"a GPU span starts at most {max(early, 0) / 1000:.1f} µs before its call (at {when / 1e9:.3f} s)")
    too_early = early > arguments.most_early * 1000
    return int(not spans or crossed > 0 or loose > 0 or too_early or (arguments.overlap and together == 0))


if __name__ == "__main__":
    sys.exit(main())
