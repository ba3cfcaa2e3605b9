import torch
from torch._inductor import cudagraph_utils


def pool(x, mode):
    if mode == "sum":
        x = x.sum(0)
    return x + torch.ones(6)


def backend(module, _):
    cudagraph_utils.log_cudagraph_skip_and_bump_counter("skipping cudagraphs due to cpu device")
    return module


def main():
    compiled = torch.compile(pool, backend=backend, dynamic=True)
    compiled(torch.ones(5, 6), "sum")
    compiled(torch.ones(5, 6), "none")


main()
