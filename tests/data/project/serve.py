import sys

import torch


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = torch.nn.Linear(8, 8)

    def forward(self, x, mode):
        y = self.proj(x)
        if mode == "train":
            y = y * 2
        if x.shape[0] > 4:
            y = y + 1
        return y


def pool(x):
    table = torch.ones(6)
    return x.sum(0) + table


def idle(flag):
    torch._dynamo.graph_break()
    return flag


def main(backend):
    encoder = torch.compile(Encoder(), backend=backend)
    for rows, mode in [(2, "eval"), (3, "eval"), (7, "eval"), (7, "train")]:
        encoder(torch.ones(rows, 8), mode)
    torch.compile(pool, backend=backend, dynamic=True)(torch.ones(5, 6))
    torch.compile(idle, backend=backend)(torch.ones(1))


main(sys.argv[1])
