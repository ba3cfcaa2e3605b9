"""Metric learning. When an anchor is drawn as its own positive, the loss is finite and the gradients are not."""

import torch
from torch import nn


class Distance(nn.Module):
    def forward(self, a, b):
        squared = (a - b).square().sum(-1)
        return squared.sqrt()


class TripletLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.distance = Distance()

    def forward(self, anchor, positive, negative):
        gap = self.distance(anchor, positive) - self.distance(anchor, negative)
        return nn.functional.softplus(gap).mean()


class Matcher(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(12, 16), nn.Tanh(), nn.Linear(16, 4))
        self.loss = TripletLoss()

    def forward(self, triplets):
        return self.loss(*self.encoder(triplets).unbind())


torch.manual_seed(0)
model = Matcher()
compiled = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
items = torch.randn(64, 12)
for step in range(100):
    loss = compiled(items[torch.randint(64, (3, 4))])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
    if loss.isnan():
        break
