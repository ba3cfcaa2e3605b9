import torch


@torch.compile(backend="aot_eager")
def encode(x, weight):
    hidden = (x @ weight).relu()
    print("encoded")
    hidden = hidden.float() * 2
    return hidden.tanh().bfloat16()


@torch.compile(backend="aot_eager")
def score(hidden):
    total = hidden.sum(dim=-1)
    print("scoring")
    return total.mean()


weight = torch.ones(8, 8, dtype=torch.bfloat16, requires_grad=True)
score(encode(torch.ones(4, 8, dtype=torch.bfloat16), weight)).backward()
