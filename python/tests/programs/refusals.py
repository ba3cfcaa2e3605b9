"""Functions that torch refuses to compile or export, in a program that catches each error and goes on."""

import contextlib

import torch
from torch.export import Dim, export


def looping(x):
    for _ in range(3):
        x = x + 1
        print(end="")
    return x


def branching(x):
    return x + 1 if x.sum() > 0 else x - 1


def scaled(x):
    return x * 2


class Narrow(torch.nn.Module):
    def forward(self, x):
        y = x.relu()
        return y + torch.ones(2, 8)


class Deciding(torch.nn.Module):
    def forward(self, x):
        y = x.sin()
        return y + 1 if y.sum().item() > 0 else y - 1


torch.compile(looping, backend="eager")(torch.ones(3))
with contextlib.suppress(Exception):
    torch.compile(branching, backend="eager", fullgraph=True)(torch.ones(3))
torch.compile(scaled, backend="eager")(torch.ones(3))
for strict in (False, True):
    with contextlib.suppress(Exception):
        export(Narrow(), (torch.ones(2, 8),), dynamic_shapes=({1: Dim("seq", min=4, max=64)},), strict=strict)
    with contextlib.suppress(Exception):
        export(Deciding(), (torch.ones(3),), strict=strict)
