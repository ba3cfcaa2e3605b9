"""A forecaster that predicts a mean and a variance. Nothing keeps the variance above zero."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x):
        return x + self.mlp(self.norm(x))


class Spread(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.variance = nn.Linear(width, 1)

    def forward(self, hidden):
        variance = 1.0 + 0.1 * self.variance(hidden)
        return variance.sqrt()


class GaussianHead(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mean = nn.Linear(width, 1)
        self.spread = Spread(width)

    def forward(self, hidden, target):
        deviation = self.spread(hidden)
        error = (target - self.mean(hidden)) / deviation
        return (0.5 * error.square() + deviation.log()).mean()


class Forecaster(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.embed = nn.Linear(8, width)
        self.blocks = nn.Sequential(Block(width), Block(width))
        self.head = GaussianHead(width)

    def forward(self, history, target):
        return self.head(self.blocks(self.embed(history)), target)


torch.manual_seed(0)
model = Forecaster()
compiled = torch.compile(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
for step in range(100):
    history = torch.randn(32, 8)
    loss = compiled(history, history.mean(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
    if loss.isnan():
        break
