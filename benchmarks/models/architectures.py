"""The zoo's networks, as PyTorch modules with sample inputs."""

# Without PyTorch installed, mypy treats nn.Module as Any.
# mypy: allow-subclassing-any

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import torch
import torchvision
import transformers
from torch import Tensor, nn

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Network:
    """A module, and how to export it."""

    model: nn.Module
    samples: list[Inputs]  # The first is traced; each becomes a data set.
    outputs: list[str]
    dynamic_axes: dict[str, dict[int, str]] = field(default_factory=dict)
    legacy_opset: int | None = None  # None selects the default (dynamo) exporter.


class FirstOutput(nn.Module):
    """Gives a transformers model positional inputs and a single tensor output."""

    def __init__(self, model: nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model, self.input_names = model, input_names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]


class CachedDecoder(nn.Module):
    """Passes a decoder's key/value cache in and out as flat tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        ids, mask, positions, *past = inputs
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(ids, mask, positions, past_key_values=cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


class LstmTagger(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary, 128)
        self.lstm = nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(512, 17)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.lstm(self.embed(tokens))[0]).log_softmax(-1)


def text_inputs(vocabulary: int, batch: int, length: int) -> Inputs:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, -(length // 4) :] = 0  # Padding, so that ignoring the mask gives wrong outputs.
    return {"input_ids": torch.randint(vocabulary, (batch, length)), "attention_mask": mask}


def classifier(name: str) -> Network:
    model = torchvision.models.get_model(name, weights=None)
    # onnxscript 0.5.6 folds BatchNorm wrongly into two bias-free convolutions that share an input.
    # Folding gives every convolution a bias anyway, so adding one leaves the graph the same.
    for conv in model.modules():
        if isinstance(conv, nn.Conv2d) and conv.bias is None:
            conv.bias = nn.Parameter(torch.zeros(conv.out_channels))
    return Network(model, [{"image": torch.randn(1, 3, 224, 224)}], ["logits"])


def bert(shapes: list[tuple[int, int]], **settings: int) -> Network:
    config = transformers.BertConfig(**settings)
    samples = [
        text_inputs(config.vocab_size, *shape) | {"token_type_ids": torch.randint(2, shape)}
        for shape in shapes
    ]
    model = FirstOutput(transformers.BertModel(config, add_pooling_layer=False), list(samples[0]))
    return Network(model, samples, ["last_hidden_state"])


def bert_base() -> Network:
    return bert([(1, 128)])


def minilm() -> Network:
    network = bert([(2, 64), (3, 19)], num_hidden_layers=6, hidden_size=384, intermediate_size=1536)
    names = [*network.samples[0], *network.outputs]
    return replace(network, dynamic_axes={name: {0: "batch", 1: "sequence"} for name in names})


def distilgpt2() -> Network:
    config = transformers.GPT2Config(n_layer=6, use_cache=False)
    samples = [text_inputs(config.vocab_size, 1, length) for length in (64, 13)]
    model = FirstOutput(transformers.GPT2LMHeadModel(config), list(samples[0]))
    return Network(model, samples, ["logits"], {name: {1: "sequence"} for name in samples[0]})


def llama_small() -> Network:
    config = transformers.LlamaConfig(
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
    )
    slots = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]

    def sample(length: int, past: int) -> Inputs:
        shape = (1, config.num_key_value_heads, past, config.head_dim)
        return {
            "input_ids": torch.randint(config.vocab_size, (1, length)),
            "attention_mask": torch.ones(1, past + length, dtype=torch.int64),
            "position_ids": torch.arange(past, past + length)[None],
        } | {f"past.{slot}": torch.randn(shape) for slot in slots}

    axes = {"input_ids": {1: "sequence"}, "attention_mask": {1: "total"}}
    axes |= {"position_ids": {1: "sequence"}} | {f"past.{slot}": {2: "past"} for slot in slots}
    model = CachedDecoder(transformers.LlamaForCausalLM(config))
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    return Network(model, [sample(16, 24), sample(1, 127)], outputs, axes)


def lstm_tagger(vocabulary: int = 10_000) -> Network:
    samples = [{"tokens": torch.randint(vocabulary, (1, length))} for length in (48, 11)]
    axes = {name: {1: "length"} for name in ("tokens", "tags")}
    return Network(LstmTagger(vocabulary), samples, ["tags"], axes)


def legacy(build: Callable[[], Network], opset: int) -> Callable[[], Network]:
    return lambda: replace(build(), legacy_opset=opset)


BUILDERS: dict[str, Callable[[], Network]] = {
    "resnet18": partial(classifier, "resnet18"),
    "resnet18_legacy": legacy(partial(classifier, "resnet18"), 14),
    "resnet50": partial(classifier, "resnet50"),
    "resnet101": partial(classifier, "resnet101"),
    "mobilenet_v2": legacy(partial(classifier, "mobilenet_v2"), 14),
    "vit_b_16": partial(classifier, "vit_b_16"),
    "bert_base": bert_base,
    "bert_base_legacy": legacy(bert_base, 14),
    "minilm": legacy(minilm, 17),
    "distilgpt2": distilgpt2,
    "llama_small": llama_small,
    "lstm_tagger": legacy(lstm_tagger, 17),
}
