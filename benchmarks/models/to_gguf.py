"""Writes a 4-bit Llama from the builder of onnxruntime-genai as a Q4_0 GGUF file, for llama-bench.

Usage: python -m benchmarks.models.to_gguf MODEL FILE

MatMulNBits with blocks of 32 and no zero points is Q4_0, so the file has the same weights, but for
scales in float16. It has no tokenizer, and its queries and keys are not reordered for llama.cpp's
rotation, so it takes the right time and cannot generate text.
"""

import sys
from typing import Any

import gguf
import numpy as np
import onnx
from onnx import helper, numpy_helper

Q4_0 = gguf.GGMLQuantizationType.Q4_0
PRODUCTS = {
    "attn_output": "attn.o_proj",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
NORMS = {"attn_norm": "input", "ffn_norm": "post_attention"}


def q4_0_rows(weights: dict[str, Any], product: str) -> Any:
    """A byte of MatMulNBits holds two neighbours, and one of Q4_0 holds codes that are 16 apart."""
    pairs = weights[f"{product}.MatMul.weight_Q4"]
    scales = weights[f"{product}.MatMul.weight_scales"].astype(np.float16)
    codes = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(len(pairs), -1, 32)
    parts = scales.reshape(len(pairs), -1, 1).view(np.uint8), codes[..., :16] | codes[..., 16:] << 4
    return np.concatenate(parts, axis=-1).reshape(len(pairs), -1)


def main(model: str, file: str) -> None:
    graph = onnx.load(model).graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "GroupQueryAttention"]
    attention = {each.name: helper.get_attribute_value(each) for each in layers[0].attribute}
    vocabulary, width = weights["model.embed_tokens.weight"].shape
    key_width = width // attention["num_heads"] * attention["kv_num_heads"]

    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(len(layers))
    writer.add_context_length(len(weights["cos_cache"]))
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(len(weights["model.layers.0.mlp.up_proj.MatMul.weight_Q4"]))
    writer.add_head_count(attention["num_heads"])
    writer.add_head_count_kv(attention["kv_num_heads"])
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(vocabulary)
    writer.add_tokenizer_model("none")

    products = {"output": q4_0_rows(weights, "lm_head")}
    # A step reads only one row of the embeddings, so their format does not affect its time.
    floats = {"token_embd": "model.embed_tokens"}
    floats["output_norm"] = f"model.layers.{len(layers)}.final_norm_layernorm"
    for layer in range(len(layers)):
        source, block = f"model.layers.{layer}", f"blk.{layer}"
        parts = np.split(q4_0_rows(weights, f"{source}.attn.qkv_proj"), [width, width + key_width])
        products |= {f"{block}.attn_{x}": part for x, part in zip("qkv", parts, strict=True)}
        for name, product in PRODUCTS.items():
            products[f"{block}.{name}"] = q4_0_rows(weights, f"{source}.{product}")
        floats |= {f"{block}.{name}": f"{source}.{norm}_layernorm" for name, norm in NORMS.items()}
    for name, rows in products.items():
        writer.add_tensor(f"{name}.weight", rows, raw_dtype=Q4_0)
    for name, source in floats.items():
        writer.add_tensor(f"{name}.weight", weights[f"{source}.weight"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
