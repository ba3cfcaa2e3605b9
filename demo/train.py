"""A training run that goes wrong in four ways: the subject of `graphview --demo`."""

import torch
import torch.nn.functional as F
from model import Decoder
from torch import nn

VOCABULARY = 4096


class Temperature(nn.Module):
    def __init__(self):
        super().__init__()
        self.variance = nn.Parameter(torch.ones(()))

    def forward(self, scores):
        return scores / self.variance.sqrt()  # nothing keeps the variance above zero


class Trainer(nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = Decoder(depth=3, width=64, vocab=VOCABULARY)
        self.temperature = Temperature()

    def forward(self, tokens, smoothing):
        scores = self.temperature(self.decoder(tokens))
        if smoothing:  # a plain flag: the other value needs a compile of its own
            return F.cross_entropy(scores.flatten(0, 1), tokens.flatten(), label_smoothing=0.01)
        return F.cross_entropy(scores.flatten(0, 1), tokens.flatten())


torch.manual_seed(0)
model = Trainer()
compiled = torch.compile(model)
groups = [{"params": model.decoder.parameters()}, {"params": model.temperature.parameters(), "lr": 0.03}]
optimizer = torch.optim.Adam(groups, lr=0.002)
for step in range(60):
    loss = compiled(torch.randint(VOCABULARY // 8, (8, 64)), smoothing=step < 2)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if loss.isnan():
        break
print(f"step {step}: loss {loss.item():.3f}")
