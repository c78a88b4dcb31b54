#!/usr/bin/env python3
"""Prints the share of a training step in which kernels and copies ran, by torch.profiler.

The networks are those of src/models.rs, so this is what `busy` should read for `step`. For
small-mlp it is only a guide: there the host sets the pace, and Python is a slower host.
"""

import argparse

import torch
from torch import nn
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile


def stack(count, make_layer):
    return nn.Sequential(*(part for _ in range(count) for part in (make_layer(), nn.ReLU())))


class Lstm(nn.LSTM):
    def forward(self, batch):
        return super().forward(batch)[0]


MODELS = {
    "mlp": (lambda: stack(6, lambda: nn.Linear(4096, 4096)), (2048, 4096)),
    "conv": (lambda: stack(5, lambda: nn.Conv2d(128, 128, 3, padding=1)), (96, 128, 64, 64)),
    "lstm": (lambda: Lstm(1024, 1024, num_layers=2, batch_first=True), (512, 48, 1024)),
    "small-mlp": (lambda: stack(6, lambda: nn.Linear(128, 128)), (32, 128)),
}


def trace(name, steps):
    """The start and end, in microseconds, of each kernel and copy of `steps` warm steps."""
    build, shape = MODELS[name]
    network = build().cuda()
    batch, target = (torch.randn(shape, device="cuda") for _ in range(2))
    # libtorch's C++ Adam, which tch uses, updates one tensor at a time.
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4, foreach=False)

    def train(count):
        for _ in range(count):
            nn.functional.mse_loss(network(batch), target).backward()
            optimiser.step()
            optimiser.zero_grad()
        torch.cuda.synchronize()

    train(3)
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        train(steps)
    # An annotation on the GPU's timeline covers idle gaps too.
    return sorted(
        (event.time_range.start, event.time_range.end)
        for event in profiler.events()
        if event.device_type == DeviceType.CUDA and not event.is_user_annotation
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    if options.steps < 1 or not set(options.models) <= set(MODELS):
        parser.error(f"give at least one step, and models among {', '.join(MODELS)}")

    for name in options.models:
        spans = trace(name, options.steps)
        if not spans:
            raise SystemExit("torch.profiler recorded no GPU work")
        # cuDNN uses several streams, so spans overlap and cannot just be added.
        busy, reached = 0, spans[0][0]
        for start, end in spans:
            busy += max(0, end - max(start, reached))
            reached = max(reached, end)
        whole = reached - spans[0][0]
        print(f"{name}: {whole / options.steps / 1e3:.3f} ms a step, busy {busy / whole:.1%}")


if __name__ == "__main__":
    main()
