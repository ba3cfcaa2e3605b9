"""The model of the tests. They find its lines by their text."""

import torch
from torch import nn


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(4))
        self.register_buffer("shift", torch.zeros(4))

    def forward(self, x):
        return x.sin() * self.weight + self.shift


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = Scale()
        self.proj = nn.Linear(4, 4)

    def forward(self, x):
        return self.scale(self.proj(self.scale(x)))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x.tanh()


class Choice(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (x,))


def breaks(x):
    x = x.exp()
    print("between graphs")
    return x.neg()


def pick(x, index):
    doubled = x * 2
    doubled += 1
    return doubled.index_select(0, index).relu()
