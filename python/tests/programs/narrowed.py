import sys

import torch


class Branching(torch.nn.Module):
    def forward(self, x):
        if x.shape[0] > 4:
            return x + 1
        return x


class Aligned(torch.nn.Module):
    def forward(self, x):
        if x.shape[0] % 4 == 0:
            return x + 1
        return x


model = Aligned() if "aligned" in sys.argv else Branching()
torch.export.export(model, (torch.ones(8, 2),), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=False)
