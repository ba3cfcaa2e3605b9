"""Fails once in each way. Each thread's exception is as uncaught as the main thread's."""

import threading

import net
import torch


def run_pick(backend):
    torch._dynamo.reset()
    torch.compile(net.pick, backend=backend)(torch.ones(3), torch.tensor([7]))


def interpreted(module, example_inputs):
    return torch.fx.Interpreter(module).run


def refusing(module, example_inputs):
    raise ValueError("no graph is good enough")


for backend in ("eager", interpreted, refusing):
    thread = threading.Thread(target=run_pick, args=(backend,))
    thread.start()
    thread.join()
run_pick("aot_eager")
