"""Times the bundle's whole models in PyTorch, each replayed as one CUDA graph.

Usage: pytorch_peer.py time/MODEL/KIND=MICROSECONDS..., with Granary's times. Batch norms are folded
into the convolutions, cuDNN searches for its algorithms, and the faster image layout counts.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torchvision
import transformers
from torch.fx.experimental.optimization import fuse

WARMING_RUNS = 3
SECONDS = 0.3


def microseconds(run: Callable[[], object]) -> float:
    """Returns the median for one replay and the wait for it, as for Granary."""
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(WARMING_RUNS):
            run()
        with torch.cuda.graph(graph):
            run()
    times = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        graph.replay()
        torch.cuda.current_stream().synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


@cache
def folded_resnet50() -> Any:
    return fuse(torchvision.models.resnet50().eval()).cuda()


def resnet50(dtype: Any) -> float:
    def in_layout(layout: Any) -> float:
        model = folded_resnet50().to(dtype, memory_format=layout)
        image = torch.randn(1, 3, 224, 224).to("cuda", dtype, memory_format=layout)
        return microseconds(lambda: model(image))

    return min(map(in_layout, (torch.contiguous_format, torch.channels_last)))


def bert_base(dtype: Any) -> float:
    with torch.device("cuda"):
        config = transformers.BertConfig()
        model = transformers.BertModel(config, add_pooling_layer=False).eval().to(dtype)
        ids = torch.randint(config.vocab_size, (1, 128))
        segments = torch.randint(2, (1, 128))
        # Given a mask of two axes, the model would read it on the host, which no graph can hold.
        mask = torch.zeros(1, 1, 128, 128, dtype=dtype)
    return microseconds(lambda: model(input_ids=ids, attention_mask=mask, token_type_ids=segments))


def main() -> None:
    torch.backends.cudnn.benchmark = True
    for argument in sys.argv[1:]:
        case, _, ours = argument.partition("=")
        _, name, kind = case.split("/")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = kind == "tf32"
        measure = {"resnet50": resnet50, "bert_base": bert_base}[name]
        theirs = measure(torch.float16 if kind == "f16" else torch.float32)
        times = f"{float(ours):9.1f} us  PyTorch {torch.__version__} {theirs:9.1f} us"
        print(f"peer {case:44} {times}  ratio {theirs / float(ours):.2f}", flush=True)


if __name__ == "__main__":
    main()
