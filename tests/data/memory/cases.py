"""Small programs whose peak `scripts/record_memory.py` measures: python cases.py CASE BACKEND"""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self, width=64, hidden=256):
        super().__init__()
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)

    def forward(self, x):
        h = self.up(x)
        h = torch.sin(h)
        return x + self.down(h)


class Stack(nn.Module):
    def __init__(self, checkpoints=False, breaks=False):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(4))
        self.checkpoints = checkpoints
        self.breaks = breaks

    def forward(self, x):
        x = self.run(self.blocks[1], self.run(self.blocks[0], x))
        if self.breaks:
            torch._dynamo.graph_break()
        x = self.run(self.blocks[3], self.run(self.blocks[2], x))
        return x.sum()

    def run(self, block, x):
        return checkpoint(block, x, use_reentrant=False) if self.checkpoints else block(x)


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()
        self.register_buffer("cache", torch.zeros(4096, 64))

    def forward(self, x):
        h = self.block(x)
        self.cache[:512] = h.detach()
        self.cache.mul_(0.5)
        return h.sum()


def train(model, loss_of, rows=(512,)):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    batches = [torch.randn(count, 64) for count in rows]
    for step in range(STEPS):
        start_step()
        optimizer.zero_grad()
        loss_of(batches[min(step, len(batches) - 1)]).backward()
        optimizer.step()


def whole(model, **options):
    train(model, torch.compile(model, backend=BACKEND), **options)


def inference():
    model = torch.compile(Stack(), backend=BACKEND)
    batch = torch.randn(512, 64)
    for _ in range(STEPS):
        start_step()
        with torch.no_grad():
            model(batch)


def by_block(checkpoints):
    """Each block is compiled by itself, so one graph runs for all of them."""
    model = Stack(checkpoints)
    for block in model.blocks:
        block.compile(backend=BACKEND)
    train(model, model)


def too_large():
    @torch.compile(backend=BACKEND)
    def pairs(x):
        h = torch.sin(x)
        scores = h @ h.T
        return scores.sum()

    pairs(torch.ones(8_000_000, 2))


def llama(checkpoints):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=1000, use_cache=False, **sizes)).train()
    if checkpoints:
        model.gradient_checkpointing_enable()
    compiled = torch.compile(model, backend=BACKEND)
    tokens = torch.randint(1000, (4, 128))
    train(model, lambda _: compiled(tokens, labels=tokens).loss)


class Vision(nn.Module):
    """Operators with several results, a `cat` that is written in parts, and a loss outside the graph."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(4, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(True), nn.MaxPool2d(2))
        self.branch = nn.Conv2d(16, 16, 1)
        self.attention = nn.TransformerEncoderLayer(32, 2, 64, dropout=0.0, batch_first=True)
        self.drop = nn.Dropout(0.1)
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        h = self.stem(x.view(-1, 4, 32, 32))
        h = torch.cat([self.branch(h), h.tanh()], dim=1)
        h = self.attention(h.flatten(2).transpose(1, 2))
        return self.head(self.drop(h).mean(1))


def vision():
    model = torch.compile(Vision(), backend=BACKEND)
    labels = torch.randint(10, (8,))
    train(model, lambda batch: nn.functional.cross_entropy(model(batch), labels))


CASES = {
    "vision": vision,
    "plain": lambda: whole(Stack()),
    "checkpoint": lambda: whole(Stack(checkpoints=True)),
    "break": lambda: whole(Stack(breaks=True)),
    "mutation": lambda: whole(Cached()),
    "dynamic": lambda: whole(Stack(), rows=(512, 768)),
    "inference": inference,
    "blocks": lambda: by_block(checkpoints=False),
    "checkpointed-blocks": lambda: by_block(checkpoints=True),
    "too-large": too_large,
    "llama": lambda: llama(checkpoints=False),
    "checkpointed-llama": lambda: llama(checkpoints=True),
}
STEPS = 6
BACKEND = sys.argv[2]
start_step = globals().get("start_step", lambda: None)
torch.manual_seed(0)
CASES[sys.argv[1]]()
