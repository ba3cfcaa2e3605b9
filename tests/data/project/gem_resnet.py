"""A small ResNet from timm with generalized-mean pooling, which lacks the usual clamp above zero."""

import timm
import torch
from torch import nn


class GeM(nn.Module):
    def __init__(self):
        super().__init__()
        self.p = nn.Parameter(torch.tensor(3.0))

    def forward(self, features):
        pooled = features.pow(self.p).mean((2, 3))
        return pooled.pow(1 / self.p)


torch.manual_seed(0)
model = timm.create_model("test_resnet", num_classes=10)
model.global_pool = GeM()
compiled = torch.compile(model, backend="aot_eager")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(40):
    loss = nn.functional.cross_entropy(compiled(torch.randn(2, 3, 96, 96)), torch.randint(10, (2,)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
    if loss.isnan():
        break
