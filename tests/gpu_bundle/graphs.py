"""The graphs to check, whose shapes leave partial tiles, warps and vectors, and those to time."""

from .seeded import Graph

NO_PRODUCTS = ("f32", "f16", "bf16")
NO_BF16 = ("f32", "tf32", "f16")
MATMUL = "y = MatMul(a, b)"
SOFTMAX = "y = Softmax(x)"
LAYER_NORM = "y = LayerNormalization(x, scale, bias)"
ATTENTION = "y = Attention(q, k, v)"
PADDED = "<pads = [1, 1, 1, 1]>"

CHECKED = {
    "matmul_odd": Graph("a:67,45 b:45,131", MATMUL),
    "matmul_deep": Graph("a:136,328 b:328,72", MATMUL),
    "matmul_wide": Graph("a:1000,520 b:520,2056", MATMUL),
    "matmul_very_deep": Graph("a:200,20000 b:20000,136", MATMUL),
    "matmul_one_row": Graph("a:1,259", MATMUL, "b:259,77"),
    "matmul_batched": Graph("a:2,3,17,40 b:3,40,24", MATMUL),
    "matmul_symbolic_rows": Graph("a:n,72", MATMUL, "b:72,40", (1, 133, 19)),
    "matmul_symbolic_depth": Graph("a:33,n b:n,24", MATMUL, lengths=(7, 101, 64)),
    "gemm_transposed": Graph(
        "a:56,35 b:41,56", "t = Gemm<transA = 1, transB = 1>(a, b, c) y = Relu(t)", "c:41"
    ),
    "gemm_linear": Graph(
        "a:n,200", "y = Gemm<transB = 1>(a, b, c)", "b:328,200 c:328", (300, 1, 77)
    ),
    "conv_padded": Graph("x:2,16,9,11", f"y = Conv{PADDED}(x, w, b)", "w:24,16,3,3 b:24"),
    "conv_strided": Graph(
        "x:1,3,23,19", "y = Conv<strides = [2, 2], pads = [3, 3, 3, 3]>(x, w)", "w:10,3,7,7"
    ),
    "conv_grouped": Graph(
        "x:1,12,10,9", "y = Conv<group = 2, dilations = [2, 1]>(x, w)", "w:14,6,3,2"
    ),
    "conv_depthwise": Graph(
        "x:2,13,9,7", "y = Conv<group = 13>(x, w)", "w:13,1,3,3", kinds=NO_PRODUCTS
    ),
    "conv_symbolic": Graph("x:n,8,7,n", f"y = Conv{PADDED}(x, w)", "w:20,8,3,3", (1, 5, 2)),
    "attention_odd": Graph("q:1,2,37,64 k:1,2,75,64 v:1,2,75,64", ATTENTION, layers=2),
    "attention_grouped_causal": Graph(
        "q:1,4,200,128 k:1,2,200,128 v:1,2,200,128",
        "y = Attention<is_causal = 1>(q, k, v)",
        layers=2,
    ),
    "attention_symbolic": Graph(
        "q:1,2,n,32 k:1,2,n,32 v:1,2,n,32",
        "y = Attention<is_causal = 1>(q, k, v)",
        lengths=(1, 70, 9),
        layers=2,
    ),
    "attention_long_past": Graph(
        "q:1,4,1,64 k:1,2,n,64 v:1,2,n,64", ATTENTION, "", (3, 700, 2100), NO_BF16, 2
    ),
    "softmax_long": Graph("x:2,n", SOFTMAX, lengths=(8192, 50257), kinds=("f32",)),
    "running_sum": Graph(
        "x:2,n",
        "axis = Constant<value_int = 1>() y = CumSum(x, axis)",
        "",
        (5, 300, 70001),
        ("f32",),
    ),
    "top_and_scatter": Graph(
        "x:2,n",
        """k = Constant<value_ints = [150]>() best, at = TopK(x, k)
        y = ScatterElements<axis = 1, reduction = "add">(x, at, best)""",
        lengths=(150, 4000),
        kinds=("f32",),
    ),
    "softmax_odd": Graph("x:13,77", SOFTMAX, kinds=NO_PRODUCTS),
    "softmax_symbolic": Graph("x:3,n", SOFTMAX, lengths=(2, 2051, 33), kinds=NO_PRODUCTS),
    "layer_norm_odd": Graph("x:7,771", LAYER_NORM, "scale:771 bias:771", kinds=NO_PRODUCTS),
    "layer_norm_symbolic": Graph("x:n,96", LAYER_NORM, "scale:96 bias:96", (1, 35), NO_PRODUCTS),
    "sum_of_columns": Graph(
        "x:n,37",
        "axes = Constant<value_ints = [0]>() y = ReduceSum(x, axes)",
        "",
        (301, 2000),
        NO_PRODUCTS,
    ),
    "sum_of_all": Graph("x:n,1001", "y = ReduceSum(x)", lengths=(1, 700), kinds=("f32",)),
    "transpose_odd": Graph(
        "x:3,n,77", "y = Transpose<perm = [0, 2, 1]>(x)", "", (45, 1), NO_PRODUCTS
    ),
    "max_of_rows": Graph(
        "x:5,n",
        "axes = Constant<value_ints = [1]>() y = ReduceMax(x, axes)",
        lengths=(1, 3001, 31),
        kinds=NO_PRODUCTS,
    ),
    "elementwise_symbolic": Graph(
        "a:3,n b:n", "t = Mul(a, b) y = Tanh(t)", lengths=(1, 1027, 64), kinds=NO_PRODUCTS
    ),
    "residual_network": Graph(
        "x:2,3,18,18",
        f"""a = Conv{PADDED}(x, w1, b1) b = Relu(a)
        c = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(b)
        d = Conv{PADDED}(c, w2) e = Relu(d) f = Conv(e, w3) g = Add(f, c) h = Relu(g)
        i = GlobalAveragePool(h) j = Flatten(i) y = Gemm(j, w4, b4)""",
        "w1:16,3,3,3 b1:16 w2:24,16,3,3 w3:16,24,1,1 w4:16,10 b4:10",
        kinds=NO_BF16,
        layers=4,
    ),
    "transformer_network": Graph(
        "x:1,n,64",
        """a = LayerNormalization(x, scale, bias)
        q = MatMul(a, wq) k = MatMul(a, wk) v = MatMul(a, wv)
        b = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, v) c = MatMul(b, wo) d = Add(x, c)
        e = LayerNormalization(d, scale, bias) f = MatMul(e, w1) g = Gelu(f) h = MatMul(g, w2)
        y = Add(d, h)""",
        "scale:64 bias:64 wq:64,64 wk:64,64 wv:64,64 wo:64,64 w1:64,160 w2:160,64",
        (21, 3),
        NO_BF16,
        layers=8,
    ),
}


def product(rows: int, columns: int, depth: int, kinds: tuple[str, ...] = NO_BF16) -> Graph:
    return Graph(f"a:{rows},{depth} b:{depth},{columns}", MATMUL, kinds=kinds, peer="cuBLAS")


def convolution(channels: int, side: int, filters: int, size: int, stride: int = 1) -> Graph:
    """Returns a convolution of a batch of 32 images."""
    return Graph(
        f"x:32,{channels},{side},{side}",
        f"y = Conv<pads = {[size // 2] * 4}, strides = {[stride] * 2}>(x, w)",
        f"w:{filters},{channels},{size},{size}",
        kinds=NO_BF16,
        peer="cuDNN",
    )


TIMED = {
    "overhead": Graph("x:32", "y = Neg(x)", kinds=("f32",)),
    "matmul_4096": product(4096, 4096, 4096, ("f16", "bf16", "tf32", "f32")),
    "matmul_1024": product(1024, 1024, 1024),
    "matmul_128x3072x768": product(128, 3072, 768),
    "matmul_symbolic_1": Graph("a:n,4096", MATMUL, "b:4096,1024", (1,), NO_BF16, peer="cuBLAS"),
    "matmul_symbolic_2048": Graph(
        "a:n,4096", MATMUL, "b:4096,1024", (2048,), NO_BF16, peer="cuBLAS"
    ),
    # Layers of ResNet-50.
    "conv_7x7_3_to_64": convolution(3, 224, 64, 7, stride=2),
    "conv_3x3_64_to_64": convolution(64, 56, 64, 3),
    "conv_3x3_256_to_256": convolution(256, 14, 256, 3),
    "conv_1x1_512_to_128": convolution(512, 28, 128, 1),
    "attention_1024": Graph(
        "q:4,12,1024,64 k:4,12,1024,64 v:4,12,1024,64", ATTENTION, kinds=NO_BF16, layers=2
    ),
    "attention_causal_4096": Graph(
        "q:1,16,4096,128 k:1,16,4096,128 v:1,16,4096,128",
        "y = Attention<is_causal = 1>(q, k, v)",
        kinds=("f16",),
        layers=2,
    ),
    "attention_step_8192": Graph(
        "q:1,32,1,128 k:1,8,8192,128 v:1,8,8192,128", ATTENTION, kinds=("f16",), layers=2
    ),
    "top_of_vocabulary": Graph(
        "x:1,151936", "k = Constant<value_ints = [50]>() y, at = TopK(x, k)", kinds=("f32",)
    ),
    "sum_of_all": Graph("x:8192,8192", "t = Abs(x) y = ReduceSum(t)", kinds=("f32",)),
    "sum_of_columns": Graph(
        "x:16384,1024",
        "t = Abs(x) axes = Constant<value_ints = [0]>() y = ReduceSum(t, axes)",
        kinds=("f32",),
    ),
    "transpose": Graph("x:4096,4096", "y = Transpose(x)", kinds=("f32", "f16")),
    "softmax_vocabulary": Graph("x:1,151936", SOFTMAX, kinds=("f32",)),
    "softmax": Graph("x:16384,1024", SOFTMAX, kinds=("f32", "f16")),
    "layer_norm": Graph("x:16384,1024", LAYER_NORM, "scale:1024 bias:1024", kinds=("f32", "f16")),
    "add": Graph("a:16384,1024 b:16384,1024", "y = Add(a, b)", kinds=("f32", "f16")),
}
