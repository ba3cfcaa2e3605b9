"""Trains a step with Inductor, then again from its caches."""

import net
import torch

for _ in range(2):
    torch._dynamo.reset()
    torch.compile(net.Scale())(torch.ones(2, 4)).sum().backward()
