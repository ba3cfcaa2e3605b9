import sys

import torch


def scale(x):
    return x.sin() * 2


def noisy(x):
    x = x + 1
    print("halfway")
    return x * 2


def mismatched(x):
    y = x.relu()
    return y @ torch.ones(5, 5)


def tagged(x, tag):
    return x + len(tag)


def broken_backend(gm, inputs):
    raise RuntimeError("no kernel for this")


x = torch.ones(2, 4)
for case in sys.argv[1:]:
    if case == "recompile":
        for size in (2, 3):
            torch.compile(scale, backend="eager")(torch.ones(size))
    if case == "limit":
        torch._dynamo.config.cache_size_limit = 2
        for tag in "abcd":
            torch.compile(tagged, backend="eager")(x, tag)
    if case == "cache":
        for _ in range(2):
            torch._dynamo.reset()
            torch.compile(scale)(x)
    if case == "break":
        torch.compile(noisy, backend="eager")(x)
    if case == "fullgraph":
        torch.compile(noisy, backend="eager", fullgraph=True)(x)
    if case == "shapes":
        torch.compile(mismatched, backend="eager")(x)
    if case == "backend":
        torch.compile(scale, backend=broken_backend)(x)
