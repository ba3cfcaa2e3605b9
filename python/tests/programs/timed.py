"""Runs compiled steps in the way that the first argument names, and prints how many graphs were compiled."""

import sys

import net
import torch

way, steps = sys.argv[1], int(sys.argv[2])
model = net.Block()
compiled = torch.compile(model, backend="inductor" if way == "inductor" else "aot_eager", dynamic=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def step(rows=2):
    if way == "inference":
        with torch.no_grad():
            compiled(torch.ones(rows, 4))
    else:
        compiled(torch.ones(rows, 4)).sum().backward()
        optimizer.step()


for number in range(steps):
    step(3 if way == "recompile" and number >= 3 else 2)
if way == "profiler":
    with torch.profiler.profile() as profiler:
        for _ in range(3):
            step()
    print(sum(event.name == "aten::addmm" for event in profiler.events()))
print(torch._dynamo.utils.counters["stats"]["unique_graphs"])
