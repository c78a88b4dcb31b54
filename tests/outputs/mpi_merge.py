#!/usr/bin/env python3
"""Runs a program on four MPI ranks, and checks that their reports merge to the exact sum."""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

RANKS = 4


def sums(paths: list[Path]) -> Counter[tuple[str, str | None, str]]:
    found: Counter[tuple[str, str | None, str]] = Counter()
    for function in (each for path in paths for each in json.loads(path.read_text())["functions"]):
        figures = {key: function[key] for key in ("calls", "warmup_calls", "samples")} | function["unmeasured"]
        figures |= {key: function[key]["total"] for key in ("gpu_ns", "busy_ns", "host_ns") if function[key]}
        found.update({(function["name"], function["label"], key): value for key, value in figures.items()})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the gpu-timed command")
    parser.add_argument("program", help="a program with timed functions")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"GPU_TIMED_OUTPUT": f"{folder}/%r.json", "GPU_TIMED_QUIET": "1"}
        as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
        mpirun = ["mpirun", *as_root, "--oversubscribe", "-n", str(RANKS), arguments.program]
        subprocess.run(mpirun, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
        reports, merged = [Path(folder, f"{rank}.json") for rank in range(RANKS)], Path(folder, "all.json")
        subprocess.run([arguments.command, "merge", *reports, "-o", merged], check=True)
        expected = sums(reports)
        assert expected and sums([merged]) == expected
        print(f"all {len(expected)} counts and totals equal the sum of {RANKS} ranks")


if __name__ == "__main__":
    main()
