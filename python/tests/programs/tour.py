"""Compiles a little of everything, and prints what a capture must not change."""

import net
import torch

torch.manual_seed(0)
model = net.Net()
compiled = torch.compile(model, backend="aot_eager")
for rows in (2, 3, 5):
    loss = compiled(torch.rand(rows, 4)).sum()
    loss.backward()
    print(loss.item(), model.layers[0].scale.weight.grad.tolist())
print(torch.compile(net.breaks, backend="eager")(torch.ones(2)))
if hasattr(torch, "cond"):
    print(torch.compile(net.Choice(), backend="aot_eager")(torch.ones(2)))
    torch.export.export(net.Block(), (torch.rand(2, 4),))


def inspects(x):
    """Runs the capture's hooks below a compiled function."""
    torch.fx.symbolic_trace(net.Scale())
    return x + 1


print(torch.compile(inspects, backend="eager")(torch.ones(2)))
print("frames:", torch._dynamo.convert_frame.FRAME_COUNTER)
print("graphs:", torch._dynamo.utils.counters["stats"]["unique_graphs"])
print("next code:", torch.fx.symbolic_trace(net.Scale()).forward.__code__.co_filename)
