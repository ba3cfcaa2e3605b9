import torch


class Branching(torch.nn.Module):
    def forward(self, x):
        if x.shape[0] > 4:
            return x + 1
        return x


torch.export.export(Branching(), (torch.ones(8, 2),), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=False)
