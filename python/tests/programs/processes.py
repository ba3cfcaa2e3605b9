"""Compiles before, in and after a forked and a spawned child, then is killed."""

import multiprocessing
import os
import signal

import torch


def compile_one(method):
    torch._dynamo.reset()
    torch.compile(lambda x: getattr(x, method)(), backend="eager")(torch.ones(2))


if __name__ == "__main__":
    compile_one("sin")
    for start, method in (("fork", "cos"), ("spawn", "tan")):
        child = multiprocessing.get_context(start).Process(target=compile_one, args=(method,))
        child.start()
        child.join()
    compile_one("exp")
    os.kill(os.getpid(), signal.SIGKILL)
