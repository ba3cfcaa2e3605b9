"""A two-layer Llama in float16. One of its layers has outliers, as a checkpoint trained in bfloat16 may."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(vocab_size=100, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2)
model = LlamaForCausalLM(config).half().eval()
with torch.no_grad():
    model.model.layers[1].mlp.gate_proj.weight[7] *= 1500
    model.model.layers[1].mlp.up_proj.weight[7] *= 1500

compiled = torch.compile(model, backend="aot_eager")
with torch.no_grad():
    for batch in range(40):
        logits = compiled(torch.randint(100, (1, 8)), use_cache=False).logits
        print(f"batch {batch}: largest logit {logits.max().item():.3f}")
        if logits.isnan().any():
            break
