"""A training run that goes wrong in four ways: the subject of `graphview --demo`."""

import torch
import torch.nn.functional as F
from torch import nn

WIDTH, CLASSES = 128, 10


class Block(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, hidden)
        self.down = nn.Linear(hidden, WIDTH)

    def forward(self, x):
        h = self.up(self.norm(x))
        h = F.gelu(h)
        return x + self.down(h)


class Temperature(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("variance", torch.ones(()))

    def forward(self, scores):
        # Nothing keeps this above zero.
        scale = self.variance.sqrt()
        return scores / scale


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        # One block is far wider than was meant.
        sizes = [256, 256, 256, 256, 4096, 256]
        self.blocks = nn.ModuleList(map(Block, sizes))
        self.head = nn.Linear(WIDTH, CLASSES)
        self.temperature = Temperature()

    def forward(self, x, labels, warm_up):
        for block in self.blocks:
            x = block(x)
        scores = self.temperature(self.head(x))
        # Each value needs a compile of its own.
        if warm_up:
            scores = scores / 2
        return F.cross_entropy(scores, labels)


torch.manual_seed(0)
model = Classifier()
compiled = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(100):
    labels = torch.randint(CLASSES, (512,))
    x = torch.randn(512, WIDTH) + 4 * F.one_hot(labels, WIDTH)
    loss = compiled(x, labels, warm_up=step < 2)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    model.temperature.variance -= 0.03
    if loss.isnan():
        break
print(f"step {step}: loss {loss.item():.3f}")
