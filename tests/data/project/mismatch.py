"""A model that is right in eager mode, and an Inductor pass that merges two factors wrongly."""

import torch
from torch import nn


def merge_factors(graph):
    mul = torch.ops.aten.mul.Tensor
    for node in graph.find_nodes(op="call_function", target=mul):
        inner, factor = node.args
        if inner.target is mul and isinstance(factor, float):
            node.args = (inner.args[0], round(inner.args[1] * factor, 2))
    graph.eliminate_dead_code()


class Branch(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(16, 16)

    def forward(self, x):
        update = self.project(x).tanh() * 0.125
        return x + update * 0.9


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = Branch()
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        return self.head(self.branch(x))


torch.manual_seed(0)
model = torch.compile(Net().bfloat16(), options={"post_grad_custom_post_pass": merge_factors})
with torch.no_grad():
    for _ in range(3):
        model(torch.randn(8, 16).bfloat16())
