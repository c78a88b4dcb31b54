#!/usr/bin/env python3
"""Times `gpu-timed merge` on made-up reports of 200 functions, and checks the sums."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

FUNCTIONS = 200
CALLS = 2000
# Making the figures is slow, so the ranks take turns with this many sets.
DISTINCT = 8


def sketch(values: list[int]) -> str:
    def bucket(value: int) -> int:
        shift = max(value.bit_length() - 9, 0)
        return (shift << 8) + (value >> shift)

    counts = sorted(Counter(map(bucket, values)).items())
    previous = [0] + [number for number, _ in counts]
    return " ".join(f"{number - before} {count}" for (number, count), before in zip(counts, previous))


def stats(typical: float, spread: float, count: int) -> dict[str, Any]:
    """Log-normal times, of which one in a hundred is an outlier."""
    outlier = lambda: random.uniform(1, 5) if random.random() < 0.01 else 1
    times = sorted(int(typical * random.lognormvariate(0, spread) * outlier()) for _ in range(count))
    quantiles = {f"p{q}": times[count * q // 100] for q in (50, 95, 99)}
    moments = {"total": sum(times), "mean": statistics.fmean(times), "stddev": statistics.pstdev(times)}
    return moments | {"min": times[0], **quantiles, "max": times[-1], "count": count, "sketch": sketch(times)}


def function(number: int) -> dict[str, Any]:
    gpu = 20_000 * 1.03**number
    warmup = {"gpu_ns": stats(2 * gpu, 0.5, 5), "host_ns": stats(90_000, 0.5, 5)}
    return {
        "name": f"model::layers::Layer{number}::forward", "label": None,
        "calls": CALLS + 5, "warmup_calls": 5, "samples": CALLS, "unmeasured": {},
        "gpu_ns": stats(gpu, 0.02, CALLS), "busy_ns": stats(0.9 * gpu, 0.02, 20), "host_ns": stats(9000, 0.15, CALLS),
        "event_samples": CALLS, "record_samples": 0, "replay_samples": 0,
        "busy_permille": sketch([random.randint(880, 920) for _ in range(20)]),
        "warmup": warmup | {"first_gpu_ns": int(3 * gpu), "first_host_ns": 200_000},
        "bytes": None, "flops": None, "streams": [{"device": 0, "name": "stream 14"}], "kernels": [],
    }  # fmt: skip


def figures() -> dict[str, Any]:
    functions = [function(number) for number in reversed(range(FUNCTIONS))]
    tree = [
        {"parent": (index - 1) // 4 if index else None, "name": each["name"], "label": None, "warmup_in_parent_ns": 0, "figures": None}
        for index, each in enumerate(functions)
    ]
    return {"format": 1, "functions": functions, "tree": tree, "never_called": [], "notes": [], "timeline": None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="a release build of gpu-timed")
    command = parser.parse_args().command
    random.seed(1)
    sets = [figures() for _ in range(DISTINCT)]
    texts = [json.dumps(each, separators=(",", ":"))[1:] for each in sets]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{rank}.json") for rank in range(2000)]
        for rank, path in enumerate(paths):
            process = {"host": f"node{rank // 8}", "pid": rank, "rank": rank, "wall_ns": 10**10, "devices": []}
            path.write_text(f'{{"processes":[{json.dumps(process)}],{texts[rank % DISTINCT]}')
        print(f"each report is {paths[0].stat().st_size / 1000:.0f} kB; medians of 5 runs on {os.cpu_count()} cores")
        merged = Path(folder, "merged.json")
        for count in (250, 500, 1000, 2000):
            runs = []
            for _ in range(5):
                start = time.perf_counter()
                child = subprocess.Popen([command, "merge", *paths[:count], "-o", merged], stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(child.pid, 0)
                assert status == 0
                runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000))
            sums = {each["name"]: each for each in json.loads(merged.read_text())["functions"]}
            for index, each in enumerate(sums[each["name"]] for each in sets[0]["functions"]):
                total = sum(sets[rank % DISTINCT]["functions"][index]["gpu_ns"]["total"] for rank in range(count))
                assert (each["samples"], each["gpu_ns"]["total"]) == (count * CALLS, total)
            wall, cpu, memory = map(statistics.median, zip(*runs))
            # A child's peak starts at that of the process which made it, so this is an upper bound.
            print(f"{count:5} reports: {wall:.2f} s, {cpu:.2f} s of CPU, at most {memory:.0f} MB")


if __name__ == "__main__":
    main()
