"""One of torchrun's workers, each with its own size of input."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.compile(lambda x: x.sin(), backend="eager")(torch.ones(2 + dist.get_rank()))
dist.barrier()
dist.destroy_process_group()
