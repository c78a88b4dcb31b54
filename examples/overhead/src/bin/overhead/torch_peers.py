"""The worker for PyTorch's ways of timing flat calls. Its argument is the spin kernel's PTX.

Kernels are launched with a bare cuLaunchKernel, as in the Rust workers, so only the timer is
PyTorch's.
"""

import ctypes
import gc
import json
import os
import statistics
import sys
import time
from typing import Any, Callable

try:
    import torch
except ImportError:
    print("python3 has no torch")
    sys.exit()
if not torch.cuda.is_available():
    print("torch has no CUDA")
    sys.exit()

PAIRS = 1024

# Gives the readings in nanoseconds. Taking them out of the timer's own form is not timed.
Collect = Callable[[], list[float]]

driver = ctypes.CDLL("libcuda.so.1")
stream = torch.cuda.Stream()
torch.cuda.set_stream(stream)
# Makes PyTorch's context current for the driver calls below.
torch.cuda.synchronize()


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")


module, kernel, length = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
check(driver.cuModuleLoadData(ctypes.byref(module), sys.argv[1].encode()))
check(driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"spin"))
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(length))
arguments = (kernel, 1, 1, 1, 1, 1, 1, 0, ctypes.c_void_p(stream.cuda_stream), parameters, None)


def launch() -> None:
    check(driver.cuLaunchKernel(*arguments))


def new_event() -> torch.cuda.Event:
    return torch.cuda.Event(enable_timing=True)


def in_nanoseconds(milliseconds: list[float]) -> Collect:
    return lambda: [reading * 1e6 for reading in milliseconds]


def untimed(steps: int) -> Collect:
    for _ in range(steps):
        launch()
    stream.synchronize()
    return list


def sync(steps: int) -> Collect:
    readings = []
    for _ in range(steps):
        start, end = new_event(), new_event()
        start.record()
        launch()
        end.record()
        end.synchronize()
        readings.append(start.elapsed_time(end))
    return in_nanoseconds(readings)


def later(steps: int) -> Collect:
    pairs = []
    for _ in range(steps):
        start, end = new_event(), new_event()
        start.record()
        launch()
        end.record()
        pairs.append((start, end))
    stream.synchronize()
    return in_nanoseconds([start.elapsed_time(end) for start, end in pairs])


pool = [(new_event(), new_event()) for _ in range(PAIRS)]


def pooled(steps: int) -> Collect:
    readings = []

    def read(turn: int) -> None:
        start, end = pool[turn % PAIRS]
        try:
            readings.append(start.elapsed_time(end))
        except RuntimeError:
            end.synchronize()
            readings.append(start.elapsed_time(end))

    for turn in range(steps):
        if turn >= PAIRS:
            read(turn)
        start, end = pool[turn % PAIRS]
        start.record(stream)
        launch()
        end.record(stream)
    # An early read raises, which is slow, so wait in a few strides.
    unread = range(max(steps - PAIRS, 0), steps)
    for first in range(0, len(unread), 32):
        stride = unread[first : first + 32]
        pool[stride[-1] % PAIRS][1].synchronize()
        for turn in stride:
            read(turn)
    return in_nanoseconds(readings)


def start_profiler() -> Callable[[int], Collect]:
    kinds = torch.profiler.ProfilerActivity
    profile = torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA])
    profile.start()

    def profiled(steps: int) -> Collect:
        for _ in range(steps):
            with torch.profiler.record_function("call"):
                launch()
        stream.synchronize()
        profile.stop()
        events = profile.profiler.kineto_results.events()
        return lambda: [event.duration_ns() for event in events if event.name() == "spin"]

    return profiled


def prepare(way: str) -> Callable[[int], Collect]:
    if way == "torch-profiler":
        return start_profiler()
    return {"torch-untimed": untimed, "torch-sync": sync, "torch-later": later, "torch-pooled": pooled}[way]


def run_round(job: dict[str, Any]) -> dict[str, Any]:
    length.value = job["case"]["kernel_us"] * 1000
    prepare(job["way"])(job["steps"] // 8 + 1)
    run = prepare(job["way"])

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    start = time.perf_counter_ns()
    collect = run(job["steps"])
    wall_ns = time.perf_counter_ns() - start
    os.sched_setaffinity(0, cores)

    times = collect()
    medians = [statistics.median(times)] if times else []
    readings = {"count": len(times), "medians_ns": medians}
    return {"wall_ns": wall_ns, "readings": readings}


# PyTorch creates an event when it is first recorded.
pooled(PAIRS)
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    print(json.dumps(run_round(json.loads(line))), flush=True)
