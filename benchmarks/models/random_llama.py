"""Writes a decoder with a billion random 4-bit weights, which no processor's cache can hold.

It has the layers of Llama 3.2 1B and the vocabulary of SmolLM2. Its nodes and the names of its
weights are those that the builder of onnxruntime-genai writes.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS = 16
WIDTH = 2048
FEED_FORWARD_WIDTH = 8192
HEADS = 32
KEY_HEADS = 8
HEAD_WIDTH = WIDTH // HEADS
VOCABULARY = 49_152
POSITIONS = 4096
ROPE_BASE = 500_000
EPSILON = 1e-5
BLOCK = 32
CODE_DEVIATION = 4.6  # The standard deviation of 16 codes that are equally likely.


class Builder:
    def __init__(self) -> None:
        self.graph = helper.make_graph([], "random_llama", [], [])
        self.random = np.random.default_rng(0)

    def weight(self, name: str, array: Any) -> str:
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op: str, inputs: list[str], *outputs: str, **attributes: Any) -> str:
        """Returns the first output, which gets a new name if none is given."""
        outputs = outputs or (f"{op}_{len(self.graph.node)}",)
        self.graph.node.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs[0]

    def product(self, name: str, x: str, depth: int, columns: int, *outputs: str) -> str:
        shape = columns, depth // BLOCK
        codes = self.random.integers(0, 256, (*shape, BLOCK // 2), np.uint8)
        # The codes have a mean of -0.5, which scales of both signs cancel. The output has about the
        # input's variance, so nothing overflows or becomes subnormal.
        scales = self.random.normal(0, 1 / (CODE_DEVIATION * depth**0.5), shape).astype(np.float32)
        weights = [self.weight(f"{name}.MatMul.weight_Q4", codes)]
        weights += [self.weight(f"{name}.MatMul.weight_scales", scales)]
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        return self.node("MatMulNBits", [x, *weights], *outputs, domain="com.microsoft", **sizes)

    def norm(self, name: str, residual: str, x: str | None) -> tuple[str, str]:
        """Returns the sum of `residual` and `x`, and then that sum normalised."""
        gain = self.weight(f"{name}_layernorm.weight", np.ones(WIDTH, np.float32))
        if not x:
            op = "SimplifiedLayerNormalization"
            return residual, self.node(op, [residual, gain], epsilon=EPSILON, axis=-1)
        op, outputs = "SkipSimplifiedLayerNormalization", [name, "", "", f"{name}.sum"]
        self.node(op, [residual, x, gain], *outputs, domain="com.microsoft", epsilon=EPSILON)
        return outputs[-1], outputs[0]

    def attention_operands(self) -> list[str]:
        """Returns the lengths and the rotary tables, which all layers share."""
        one = self.weight("one", np.int64([1]))
        count = self.node("ReduceSum", ["attention_mask", one], keepdims=0)
        shape = self.node("Shape", ["attention_mask"])
        total = self.node("Gather", [shape, self.weight("axis", np.array(1, np.int64))])
        lengths = self.node("Sub", [count, one]), total
        frequencies = ROPE_BASE ** -(np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        angles = np.outer(np.arange(POSITIONS), frequencies)
        return [
            *(self.node("Cast", [length], to=TensorProto.INT32) for length in lengths),
            self.weight("cos_cache", np.cos(angles).astype(np.float32)),
            self.weight("sin_cache", np.sin(angles).astype(np.float32)),
        ]

    def attention(self, layer: int, x: str, operands: list[str]) -> str:
        name = f"model.layers.{layer}.attn"
        past = [f"past_key_values.{layer}.{half}" for half in ("key", "value")]
        present = [f"present.{layer}.{half}" for half in ("key", "value")]
        self.graph.input.extend(cache_port(each, "past_sequence_length") for each in past)
        self.graph.output.extend(cache_port(each, "total_sequence_length") for each in present)
        packed = self.product(f"{name}.qkv_proj", x, WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD_WIDTH)
        heads = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1}
        inputs = [packed, "", "", *past, *operands]
        self.node("GroupQueryAttention", inputs, name, *present, domain="com.microsoft", **heads)
        return self.product(f"{name}.o_proj", name, WIDTH, WIDTH)

    def feed_forward(self, layer: int, x: str) -> str:
        name = f"model.layers.{layer}.mlp"
        gate = self.product(f"{name}.gate_proj", x, WIDTH, FEED_FORWARD_WIDTH)
        up = self.product(f"{name}.up_proj", x, WIDTH, FEED_FORWARD_WIDTH)
        gated = self.node("Mul", [self.node("Mul", [gate, self.node("Sigmoid", [gate])]), up])
        return self.product(f"{name}.down_proj", gated, FEED_FORWARD_WIDTH, WIDTH)


def port(name: str, dtype: int, *shape: int | str) -> Any:
    return helper.make_tensor_value_info(name, dtype, ["batch_size", *shape])


def cache_port(name: str, length: str) -> Any:
    return port(name, TensorProto.FLOAT, KEY_HEADS, length, HEAD_WIDTH)


def write_random_llama(folder: Path) -> None:
    builder = Builder()
    graph = builder.graph
    graph.input.append(port("input_ids", TensorProto.INT64, "sequence_length"))
    graph.input.append(port("attention_mask", TensorProto.INT64, "total_sequence_length"))
    graph.output.append(port("logits", TensorProto.FLOAT, "sequence_length", VOCABULARY))
    operands = builder.attention_operands()
    table = builder.random.standard_normal((VOCABULARY, WIDTH), np.float32)
    embeddings = builder.weight("model.embed_tokens.weight", table)
    residual, x = builder.node("Gather", [embeddings, "input_ids"]), None
    for layer in range(LAYERS):
        residual, x = builder.norm(f"model.layers.{layer}.input", residual, x)
        x = builder.attention(layer, x, operands)
        residual, x = builder.norm(f"model.layers.{layer}.post_attention", residual, x)
        x = builder.feed_forward(layer, x)
    _, x = builder.norm(f"model.layers.{LAYERS}.final_norm", residual, x)
    builder.product("lm_head", x, WIDTH, VOCABULARY, "logits")
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
