"""Crashes inside generated code: python crash.py eager|aot_eager|interpreter"""

import sys

import torch


def pick(x, index):
    doubled = x * 2
    picked = doubled.index_select(0, index)
    return picked.relu()


def interpreter(module, example_inputs):
    return torch.fx.Interpreter(module).run


backend = interpreter if sys.argv[1] == "interpreter" else sys.argv[1]
torch.compile(pick, backend=backend)(torch.ones(3), torch.tensor([7]))
