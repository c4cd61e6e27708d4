"""Models of one node, for every family of operators.

Each case is a function of `n`, which is 1 for a size that real models have and 10 for ten times
that. It scales the axis along which a poor algorithm would show. Products and convolutions of
integers are left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 21
IR_VERSION = 10

Array = Any


@dataclass(frozen=True)
class Fixed:
    """An operand that the model holds, as it does a weight."""

    array: Array


class Node:
    """An operand is an array that each run supplies, a `Fixed`, a list of fixed i64s, or None."""

    def __init__(
        self, operator: str, *operands: Any, outputs: int = 1, opset: int = OPSET, **attributes: Any
    ) -> None:
        operands = tuple(ints(each) if isinstance(each, list) else each for each in operands)
        names = ["" if each is None else f"x{index}" for index, each in enumerate(operands)]
        given = {name: each for name, each in zip(names, operands, strict=True) if name}
        results = [f"y{index}" for index in range(outputs)]
        self.feed = {name: each for name, each in given.items() if not isinstance(each, Fixed)}
        graph = helper.make_graph(
            [helper.make_node(operator, names, results, **attributes)],
            operator,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in self.feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [
                numpy_helper.from_array(each.array, name)
                for name, each in given.items()
                if isinstance(each, Fixed)
            ],
        )
        self.model: onnx.ModelProto = helper.make_model(
            graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", opset)]
        )


def generator(*shape: int) -> np.random.Generator:
    """The numbers depend only on the arguments, and so not on which cases run."""
    return np.random.default_rng(shape)


def x(*shape: int, seed: int = 0) -> Array:
    return generator(seed, *shape).standard_normal(shape, np.float32)


def unit(*shape: int, seed: int = 0) -> Array:
    """Returns numbers in (0, 1)."""
    return generator(seed, *shape).random(shape, np.float32) * 0.998 + 0.001


def below(limit: int, *shape: int) -> Array:
    return generator(limit, *shape).integers(limit, size=shape)


def w(*shape: int, seed: int = 1) -> Fixed:
    return Fixed(x(*shape, seed=seed) * 0.05)


def ints(values: Any, dtype: Any = np.int64) -> Fixed:
    return Fixed(np.array(values, dtype))


def reals(values: Any) -> Fixed:
    return Fixed(np.array(values, np.float32))


def rows(n: int, seed: int = 0) -> Array:
    """Returns a transformer's activations."""
    return x(128 * n, 768, seed=seed)


def image(n: int, channels: int = 64) -> Array:
    return x(1, channels, 56 * n, 56)


def boxes(count: int, side: float) -> Array:
    low = unit(count, 2) * side * 0.7
    return np.concatenate([low, low + (unit(count, 2, seed=1) * 0.28 + 0.02) * side], axis=1)


def suppression(count: int, classes: int, most: int, threshold: float) -> Node:
    """No two scores of a class are equal, and few are high, as in a detector."""
    ranks = generator(count, classes).permuted(np.tile(np.arange(count), (1, classes, 1)), axis=2)
    scores = (1 / (1 + ranks * 64 / count) ** 4).astype(np.float32)
    limits = [[most], reals([0.5]), reals([threshold])]
    return Node("NonMaxSuppression", boxes(count, 640)[None], scores, *limits)


def regions(n: int, **attributes: Any) -> Node:
    operands = [x(1, 256, 50, 50), boxes(50 * n, 49), np.zeros(50 * n, np.int64)]
    return Node("RoiAlign", *operands, output_height=7, output_width=7, **attributes)


def resize(data: Array, scale: float, **attributes: Any) -> Node:
    return Node("Resize", data, None, reals([1, 1, *[scale] * (data.ndim - 2)]), **attributes)


def sample(n: int, mode: str) -> Node:
    return Node("GridSample", image(1, 32), unit(1, 56 * n, 56, 2) * 2 - 1, mode=mode)


def pool(operator: str, data: Array, side: int, step: int, pad: int, **attributes: Any) -> Node:
    rank = data.ndim - 2
    window = {"kernel_shape": [side] * rank, "strides": [step] * rank, "pads": [pad] * 2 * rank}
    return Node(operator, data, **window, **attributes)


def recurrent(operator: str, gates: int, n: int, batch: int, directions: int = 1) -> Node:
    weights = [w(directions, gates * 256, 256, seed=seed) for seed in (1, 2)]
    return Node(
        operator,
        x(16 * n, batch, 256),
        *weights,
        w(directions, gates * 512),
        hidden_size=256,
        direction="forward" if directions == 1 else "bidirectional",
    )


def attention(queries: int, keys: int, **attributes: Any) -> Node:
    pairs = [x(1, 8, keys, 64, seed=seed) for seed in (1, 2)]
    return Node("Attention", x(1, 8, queries, 64), *pairs, opset=23, **attributes)


def tf_idf(n: int) -> Node:
    words = 2000 * n
    pairs = np.unique(below(words, words, 2), axis=0)
    return Node(
        "TfIdfVectorizer",
        below(words, 16, 200 * n),
        mode="TF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=0,
        ngram_counts=[0, words],
        ngram_indexes=range(words + len(pairs)),
        pool_int64s=[*range(words), *pairs.ravel().tolist()],
    )


def stft(n: int, length: int) -> Node:
    return Node("STFT", x(1, 16000 * n, 1), ints(160), Fixed(unit(length)), ints(length))


def distinct(limit: int, count: int) -> Array:
    return generator(limit).permutation(limit)[:count]


def unary(operator: str, **attributes: Any) -> Callable[[int], Node]:
    return lambda n: Node(operator, rows(n), **attributes)


def reduction(operator: str, *axes: int) -> Callable[[int], Node]:
    return lambda n: Node(operator, x(32 * n, 64, 128), list(axes))


def transposition(*order: int) -> Callable[[int], Node]:
    return lambda n: Node("Transpose", image(n), perm=order)


CASES: dict[str, Callable[[int], Node]] = {
    # Elementwise operators, and activations.
    "add": lambda n: Node("Add", rows(n), rows(n, 1)),
    "add_row": lambda n: Node("Add", rows(n), x(768)),
    "mul_channel": lambda n: Node("Mul", image(n), x(64, 1, 1)),
    "mul_outer": lambda n: Node("Mul", x(128 * n, 1), x(768)),
    "sub_narrow": lambda n: Node("Sub", x(32768 * n, 3), x(3)),
    "div": lambda n: Node("Div", rows(n), unit(128 * n, 768)),
    "div_integers": lambda n: Node("Div", below(10**6, 10**5 * n), below(99, 10**5 * n) + 1),
    "mod": lambda n: Node("Mod", rows(n), unit(768), fmod=1),
    "pow": lambda n: Node("Pow", unit(128 * n, 768), reals(1.7)),
    "sum": lambda n: Node("Sum", *(rows(n, seed) for seed in range(4))),
    "less": lambda n: Node("Less", rows(n), rows(n, 1)),
    "and": lambda n: Node("And", x(512 * n, 768) > 0, x(512 * n, 768, seed=1) > 0),
    "where": lambda n: Node("Where", rows(n, 2) > 0, rows(n), rows(n, 1)),
    "clip": lambda n: Node("Clip", rows(n), reals(0), reals(6)),
    "log": lambda n: Node("Log", unit(128 * n, 768)),
    "sqrt": lambda n: Node("Sqrt", unit(128 * n, 768)),
    "asin": lambda n: Node("Asin", unit(128 * n, 768)),
    "tan": lambda n: Node("Tan", unit(128 * n, 768)),
    "prelu": lambda n: Node("PRelu", image(n), w(64, 1, 1)),
    **{
        operator.lower(): unary(operator)
        for operator in (
            *("Relu", "Sigmoid", "Tanh", "Gelu", "Erf", "Exp", "Elu", "Softplus", "Mish"),
            *("HardSwish", "Sin", "Cos", "Atan", "Sinh", "Round"),
        )
    },
    # Casts, quantisation and random numbers.
    "cast_f16": unary("Cast", to=TensorProto.FLOAT16),
    "cast_i32": unary("Cast", to=TensorProto.INT32),
    "cast_i64": unary("Cast", to=TensorProto.INT64),
    "cast_from_u8": lambda n: Node(
        "Cast", below(256, 10**5 * n).astype(np.uint8), to=TensorProto.FLOAT
    ),
    "quantize": lambda n: Node("QuantizeLinear", rows(n), reals(1 / 32), ints(128, np.uint8)),
    "quantize_dynamic": lambda n: Node("DynamicQuantizeLinear", rows(n), outputs=3),
    "dequantize": lambda n: Node(
        "DequantizeLinear", below(99, 128 * n, 768).astype(np.int8), Fixed(unit(768))
    ),
    "random_normal": unary("RandomNormalLike"),
    "random_uniform": unary("RandomUniformLike"),
    "random_multinomial": lambda n: Node("Multinomial", x(4, 5000 * n), sample_size=100),
    # Reductions, softmax and norms.
    "reduce_sum_first": reduction("ReduceSum", 0),
    "reduce_sum_middle": reduction("ReduceSum", 1),
    "reduce_sum_last": reduction("ReduceSum", 2),
    "reduce_sum_outer": reduction("ReduceSum", 0, 2),
    "reduce_sum_all": reduction("ReduceSum", 0, 1, 2),
    "reduce_sum_narrow": lambda n: Node("ReduceSum", x(32768 * n, 3), [1]),
    "reduce_max_first": reduction("ReduceMax", 0),
    "reduce_max_last": reduction("ReduceMax", 2),
    "reduce_mean_middle": reduction("ReduceMean", 1),
    "reduce_mean_last": reduction("ReduceMean", 2),
    "reduce_l2": reduction("ReduceL2", 2),
    "reduce_log_sum_exp": reduction("ReduceLogSumExp", 2),
    "arg_max_last": lambda n: Node("ArgMax", x(1, 151936 * n), axis=1),
    "arg_max_channel": lambda n: Node("ArgMax", image(n, 21), axis=1),
    "softmax_last": unary("Softmax"),
    "softmax_channel": lambda n: Node("Softmax", image(n, 21), axis=1),
    "softmax_narrow": lambda n: Node("Softmax", x(16384 * n, 2)),
    "log_softmax": lambda n: Node("LogSoftmax", x(1, 151936 * n)),
    "hardmax": unary("Hardmax"),
    "layer_norm": lambda n: Node("LayerNormalization", rows(n), w(768), w(768)),
    "rms_norm": lambda n: Node("RMSNormalization", rows(n), w(768), opset=23),
    "batch_norm": lambda n: Node("BatchNormalization", image(n), *[w(64)] * 3, Fixed(unit(64))),
    "instance_norm": lambda n: Node("InstanceNormalization", image(n), w(64), w(64)),
    "group_norm": lambda n: Node("GroupNormalization", image(n), w(64), w(64), num_groups=8),
    "lp_norm": unary("LpNormalization"),
    "lrn": lambda n: Node("LRN", image(n, 32), size=5),
    # Pools.
    "max_pool": lambda n: pool("MaxPool", image(n), 3, 2, 1),
    "max_pool_large": lambda n: pool("MaxPool", image(n, 32), 13, 1, 6),
    "max_pool_1d": lambda n: pool("MaxPool", x(1, 4, 4000), 40 * n, 1, 0),
    "max_pool_3d": lambda n: pool("MaxPool", x(1, 16, 16 * n, 28, 28), 2, 2, 0),
    "max_pool_indices": lambda n: pool("MaxPool", image(n), 2, 2, 0, outputs=2),
    "max_pool_one_channel": lambda n: pool("MaxPool", x(1, 1, 240 * n, 320), 9, 1, 4),
    "average_pool": lambda n: pool("AveragePool", image(n), 3, 1, 1),
    "average_pool_large": lambda n: pool("AveragePool", image(n, 16), 31, 1, 15),
    "average_pool_tiled": lambda n: pool("AveragePool", image(n), 28, 28, 0),
    "lp_pool": lambda n: pool("LpPool", image(n, 16), 3, 2, 0),
    "global_average_pool": lambda n: Node("GlobalAveragePool", x(n, 2048, 7, 7)),
    "global_max_pool": lambda n: Node("GlobalMaxPool", image(n)),
    # Convolutions.
    "conv": lambda n: Node("Conv", image(n), w(64, 64, 3, 3), w(64), pads=[1] * 4),
    "conv_pointwise": lambda n: Node("Conv", image(n), w(128, 64, 1, 1)),
    "conv_stem": lambda n: Node("Conv", x(1, 3, 112 * n, 112), w(64, 3, 7, 7), strides=[2, 2]),
    "conv_depthwise": lambda n: Node("Conv", image(n), w(64, 1, 5, 5), group=64, pads=[2] * 4),
    "conv_grouped": lambda n: Node("Conv", image(n), w(64, 4, 3, 3), group=16, pads=[1] * 4),
    "conv_dilated": lambda n: Node("Conv", image(n, 32), w(32, 32, 3, 3), dilations=[4, 4]),
    "conv_one_channel": lambda n: Node("Conv", x(1, 1, 240 * n, 320), w(1, 1, 5, 5)),
    "conv_1d": lambda n: Node("Conv", x(1, 128, 400 * n), w(128, 128, 7), pads=[3, 3]),
    "conv_3d": lambda n: Node("Conv", x(1, 16, 8 * n, 28, 28), w(16, 16, 3, 3, 3), pads=[1] * 6),
    "conv_transpose": lambda n: Node(
        "ConvTranspose", image(n, 32), w(32, 32, 4, 4), strides=[2, 2], pads=[1] * 4
    ),
    "conv_transpose_tiled": lambda n: Node(
        "ConvTranspose", image(n), w(64, 32, 2, 2), strides=[2, 2]
    ),
    "conv_transpose_uneven": lambda n: Node(
        "ConvTranspose", image(n), w(64, 32, 3, 3), strides=[2, 2], pads=[1] * 4
    ),
    "conv_transpose_1d": lambda n: Node(
        "ConvTranspose", x(1, 128, 200 * n), w(128, 64, 16), strides=[8], pads=[4, 4]
    ),
    "conv_transpose_depthwise": lambda n: Node(
        "ConvTranspose", image(n, 32), w(32, 1, 4, 4), group=32, strides=[2, 2], pads=[1] * 4
    ),
    "conv_deformable": lambda n: Node(
        "DeformConv", x(1, 32, 28 * n, 28), w(32, 32, 3, 3), x(1, 18, 28 * n, 28), pads=[1] * 4
    ),
    "col2im": lambda n: Node("Col2Im", x(1, 16 * 9, 56 * n * 56), [56 * n + 2, 58], [3, 3]),
    # Products.
    "matmul": lambda n: Node("MatMul", rows(n), w(768, 768)),
    "matmul_vector": lambda n: Node("MatMul", x(1, 768), w(768, 768 * n)),
    "matmul_inputs": lambda n: Node("MatMul", x(12 * n, 128, 64), x(12 * n, 64, 128)),
    "matmul_small": lambda n: Node("MatMul", x(2000 * n, 4, 4), x(2000 * n, 4, 4, seed=1)),
    "matmul_to_vector": lambda n: Node("MatMul", x(512 * n, 768), x(768)),
    "gemm_transposed": lambda n: Node("Gemm", rows(n), x(256, 768), w(256), transB=1),
    "einsum_scores": lambda n: Node(
        "Einsum", x(n, 128, 8, 64), x(n, 128, 8, 64, seed=1), equation="bqhd,bkhd->bhqk"
    ),
    "einsum_dots": lambda n: Node("Einsum", rows(n), rows(n, 1), equation="ij,ij->i"),
    "det": lambda n: Node("Det", x(100 * n, 16, 16)),
    "det_large": lambda n: Node("Det", x(n, 128, 128) / 7),
    # Resizing and sampling.
    "resize_nearest": lambda n: resize(image(n, 32), 2, mode="nearest"),
    "resize_nearest_uneven": lambda n: resize(image(n, 32), 1.7, mode="nearest"),
    "resize_linear": lambda n: resize(image(n, 32), 2, mode="linear"),
    "resize_linear_1d": lambda n: resize(x(1, 9, 100 * n), 300, mode="linear"),
    "resize_cubic": lambda n: resize(x(1, 3, 112 * n, 112), 2, mode="cubic"),
    "resize_shrink": lambda n: resize(x(1, 3, 480 * n, 640), 0.25, mode="linear"),
    "resize_antialias": lambda n: resize(x(1, 3, 240 * n, 320), 0.25, mode="linear", antialias=1),
    "grid_sample": lambda n: sample(n, "linear"),
    "grid_sample_nearest": lambda n: sample(n, "nearest"),
    "affine_grid": lambda n: Node("AffineGrid", x(1, 2, 3), [1, 3, 224 * n, 224]),
    "roi_align": lambda n: regions(n, sampling_ratio=2),
    "roi_align_adaptive": lambda n: regions(n),
    "max_roi_pool": lambda n: Node(
        "MaxRoiPool",
        x(1, 256, 50, 50),
        np.pad(boxes(50 * n, 49), [(0, 0), (1, 0)]),
        pooled_shape=[7, 7],
    ),
    # Gathers and scatters.
    "gather_rows": lambda n: Node("Gather", w(4000, 768), below(4000, 128 * n)),
    "gather_columns": lambda n: Node("Gather", rows(n), below(768, 384), axis=1),
    "gather_elements": lambda n: Node("GatherElements", rows(n), below(768, 128 * n, 384), axis=1),
    "gather_nd": lambda n: Node("GatherND", x(64, 64, 32), below(64, 4000 * n, 2)),
    "scatter_elements": lambda n: Node(
        "ScatterElements", rows(n), np.tile(distinct(768, 96), (128 * n, 1)), x(128 * n, 96), axis=1
    ),
    "scatter_add": lambda n: Node(
        "ScatterElements",
        x(500, 64),
        np.tile(below(500, 1000 * n, 1), 64),
        x(1000 * n, 64),
        reduction="add",
    ),
    "scatter_nd": lambda n: Node(
        "ScatterND", rows(n), distinct(128 * n, 64 * n)[:, None], x(64 * n, 768)
    ),
    "one_hot": lambda n: Node("OneHot", below(1000, 128 * n), ints(1000), reals([0, 1])),
    # Other movement.
    "pad": lambda n: Node("Pad", image(n), [0, 0, 1, 1] * 2),
    "pad_reflect": lambda n: Node("Pad", image(n), [0, 0, 3, 3] * 2, mode="reflect"),
    "pad_edge": lambda n: Node("Pad", x(1, 64, 2000 * n), [0, 0, 3] * 2, mode="edge"),
    "tile": lambda n: Node("Tile", x(64 * n, 100), [4, 6]),
    "expand": lambda n: Node("Expand", x(16 * n, 1, 768), [16 * n, 12, 768]),
    "concat_channels": lambda n: Node("Concat", image(n), image(n, 32), axis=1),
    "concat_last": lambda n: Node("Concat", x(2000 * n, 4), x(2000 * n, 81), axis=1),
    "split": lambda n: Node("Split", rows(n), outputs=3, num_outputs=3, axis=1),
    "slice": lambda n: Node("Slice", image(n), [1, 1], [-1, -1], [2, 3]),
    "slice_strided": lambda n: Node("Slice", image(n), [0, 0], [56 * n, 56], [2, 3], [2, 2]),
    "slice_reversed": lambda n: Node("Slice", rows(n), [-1], [-769], [1], [-1]),
    "transpose": unary("Transpose"),
    "transpose_channels_last": transposition(0, 2, 3, 1),
    "transpose_channels_first": transposition(0, 3, 1, 2),
    "transpose_heads": transposition(0, 2, 1, 3),
    "transpose_pixels": lambda n: Node("Transpose", x(224 * n, 224, 3), perm=[2, 0, 1]),
    "depth_to_space": lambda n: Node("DepthToSpace", image(n), blocksize=2, mode="CRD"),
    "space_to_depth": lambda n: Node("SpaceToDepth", image(n), blocksize=2),
    "trilu": unary("Trilu"),
    "reverse_sequence": lambda n: Node("ReverseSequence", x(64 * n, 8, 256), below(64 * n, 8) + 1),
    # Running sums, sorting and selection.
    "cum_sum_last": lambda n: Node("CumSum", x(4, 25000 * n), ints(1)),
    "cum_sum_first": lambda n: Node("CumSum", rows(n), ints(0)),
    "top_k": lambda n: Node("TopK", x(1, 151936 * n), [50], outputs=2),
    "top_k_one": lambda n: Node("TopK", x(64, 1000 * n), [1], outputs=2),
    "top_k_many": lambda n: Node("TopK", x(1, 20000 * n), [1000 * n], outputs=2),
    "top_k_short": lambda n: Node("TopK", x(512 * n, 64), [8], outputs=2),
    "top_k_first": lambda n: Node("TopK", x(1000 * n, 64), [5], outputs=2, axis=0),
    "top_k_rising": lambda n: Node("TopK", np.sort(x(1, 30000 * n)), [50], outputs=2),
    "top_k_all": lambda n: Node("TopK", x(1, 10000 * n), [10000 * n], outputs=2),
    "unique": lambda n: Node("Unique", below(1000 * n, 10000 * n), outputs=4),
    "non_zero": lambda n: Node("NonZero", rows(n) > 0),
    "non_zero_sparse": lambda n: Node("NonZero", x(10**5 * n) > 3),
    "compress": lambda n: Node("Compress", rows(n), x(128 * n * 768, seed=1) > 0),
    "nms": lambda n: suppression(8400 * n, 80, 300, 0.25),
    "nms_one_class": lambda n: suppression(1000 * n, 1, 2**63 - 1, 0),
    "tf_idf": tf_idf,
    # Recurrent layers and attention.
    "lstm": lambda n: recurrent("LSTM", 4, n, batch=1, directions=2),
    "lstm_batch": lambda n: recurrent("LSTM", 4, n, batch=16),
    "gru": lambda n: recurrent("GRU", 3, n, batch=1),
    "rnn": lambda n: recurrent("RNN", 1, n, batch=4),
    "attention": lambda n: attention(128, 128 * n),
    "attention_causal": lambda n: attention(64 * n, 64 * n, is_causal=1),
    "attention_one_query": lambda n: attention(1, 256 * n),
    "rotary_embedding": lambda n: Node(
        "RotaryEmbedding", x(1, 8, 128 * n, 64), x(1, 128 * n, 32), x(1, 128 * n, 32), opset=23
    ),
    # Signals.
    "dft": lambda n: Node("DFT", x(32 * n, 1024, 2)),
    "dft_long": lambda n: Node("DFT", x(1, 16000 * n, 1), onesided=1),
    "dft_prime": lambda n: Node("DFT", x(4, {1: 4001, 10: 40009}[n], 2)),
    "dft_short": lambda n: Node("DFT", x(500 * n, 20, 2), inverse=1),
    "stft": lambda n: stft(n, 512),
    "stft_400": lambda n: stft(n, 400),
}
