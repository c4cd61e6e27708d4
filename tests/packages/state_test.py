"""The Python package's contexts, which keep a model's state between calls."""

import copy
import gc
import multiprocessing
import resource
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import granary
import numpy as np
from fixture import UserTest
from graphs import compile_graph, floats
from numpy.testing import assert_allclose, assert_array_equal

STATE = {"past_*": "present_*"}
VOCABULARY, WIDTH = 11, 16

# Its output is everything that it has been given.
HISTORY = """(float[n] x, float[p] past_x) => (y, present_x) {
    present_x = Concat<axis=0>(past_x, x)
    y = Abs(present_x) }"""
# It appends to its state, and then loops for as long as `go` is true.
ENDLESS_HISTORY = """(bool go, float[n] x, float[p] past_x) => (y, present_x) {
    present_x = Concat<axis=0>(past_x, x)
    sum = ReduceSum(present_x)
    y = Loop <body = step (int64 i, bool on, float[1] a) => (bool more, float[1] b) {
        more = And(on, go)
        b = Neg(a) }> ("", go, sum) }"""


def weights(**shapes: tuple[int, ...]) -> str:
    declarations = []
    for seed, (name, shape) in enumerate(shapes.items()):
        values = ", ".join(f"{value / 3:.3f}" for value in floats(*shape, seed=seed).flat)
        declarations.append(f"float{list(shape)} {name} = {{{values}}}")
    return ", ".join(declarations)


# In each of these models, a bad token fails before the state is written, and a bad `pick` after.
def decoder(attention: str) -> str:
    """Has four query heads and two key heads, each of width 4."""
    return f"""(int64[b, n] ids, int64 pick, int64[b, t] mask,
                float[b, 2, p, 4] past_key, float[b, 2, p, 4] past_value)
        => (logits, picked, present_key, present_value)
        <{weights(table=(VOCABULARY, WIDTH), wq=(WIDTH, 16), wk=(WIDTH, 8), wv=(WIDTH, 8))},
         {weights(head=(16, VOCABULARY))}, int64 one = {{1}},
         int64[1] axis_1 = {{1}}, int64[1] axis_2 = {{2}}, int64[3] middle = {{1, 2, 3}},
         int64[4] heads = {{0, 0, -1, 4}}, int64[5] groups = {{0, 0, 2, 2, 4}},
         int64[3] merged = {{0, 0, 16}}, float lowest = {{-1e30}}> {{
        x = Gather(table, ids)
        q = MatMul(x, wq)
        k = MatMul(x, wk)
        v = MatMul(x, wv)
        {attention}
        logits = MatMul(attended, head)
        picked = Gather<axis=2>(logits, pick) }}"""


SPELLED_OUT = """
    q5 = Reshape(q, groups)
    k4 = Reshape(k, heads)
    v4 = Reshape(v, heads)
    queries = Transpose<perm=[0, 2, 3, 1, 4]>(q5)
    new_key = Transpose<perm=[0, 2, 1, 3]>(k4)
    new_value = Transpose<perm=[0, 2, 1, 3]>(v4)
    present_key = Concat<axis=2>(past_key, new_key)
    present_value = Concat<axis=2>(past_value, new_value)
    key5 = Unsqueeze(present_key, axis_2)
    keys = Transpose<perm=[0, 1, 2, 4, 3]>(key5)
    values = Unsqueeze(present_value, axis_2)
    scores = MatMul(queries, keys)
    scores_shape = Shape(scores)
    mask5 = Unsqueeze(mask, middle)
    unmasked = Expand(mask5, scores_shape)
    past_shape = Shape(past_key)
    past_length = Gather(past_shape, axis_2)
    diagonal = Squeeze(past_length)
    causal = Trilu<upper=0>(unmasked, diagonal)
    seen = Cast<to=9>(causal)
    masked = Where(seen, scores, lowest)
    shares = Softmax(masked)
    mixed = MatMul(shares, values)
    by_position = Transpose<perm=[0, 3, 1, 2, 4]>(mixed)
    attended = Reshape(by_position, merged)"""
ONNX_ATTENTION = """
    mask3 = Unsqueeze(mask, axis_1)
    mask4 = Unsqueeze(mask3, axis_1)
    seen = Cast<to=9>(mask4)
    attended, present_key, present_value = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(
        q, k, v, seen, past_key, past_value)"""
GROUP_QUERY_ATTENTION = """
    lengths = ReduceSum<keepdims=0>(mask, axis_1)
    last64 = Sub(lengths, one)
    last = Cast<to=6>(last64)
    mask_shape = Shape(mask)
    total64 = Gather(mask_shape, one)
    total = Cast<to=6>(total64)
    attended, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads=4, kv_num_heads=2>(q, k, v, past_key, past_value, last, total)"""
RECURRENT = f"""(int64[b, n] ids, int64 pick, float[1, b, 8] past_h, float[1, b, 8] past_c)
    => (y, picked, present_h, present_c)
    <{weights(table=(VOCABULARY, WIDTH), w=(1, 32, WIDTH), r=(1, 32, 8))}> {{
    steps = Transpose(ids)
    x = Gather(table, steps)
    y, present_h, present_c = LSTM<hidden_size=8>(x, w, r, "", "", past_h, past_c)
    picked = Gather<axis=3>(y, pick) }}"""


@dataclass
class Conversation:
    """A context, and the values that the model without state would have to be given instead."""

    context: granary.Context
    past: tuple[Any, ...] = ()
    batch: int = 0
    length: int = 0


class RandomSteps:
    """Does random things to a few contexts, and compares them with the model without state."""

    def __init__(
        self, test: UserTest, model: granary.Model, plain: granary.Model, seed: int
    ) -> None:
        self.test, self.model, self.plain = test, model, plain
        self.random = np.random.default_rng(seed)
        self.appends = any(port.name == "mask" for port in model.inputs)
        self.conversations = [Conversation(model.context()) for _ in range(3)]

    def take(self, count: int) -> None:
        steps = [self.run] * 8 + [self.fail, self.cut, self.copy] * 2 + [self.reset, self.call]
        for _ in range(count):
            chosen = self.conversations[self.random.integers(3)]
            steps[self.random.integers(len(steps))](chosen)
            for each in self.conversations:
                self.test.assertEqual(each.context.length, each.length)

    def inputs(self, chosen: Conversation) -> dict[str, Any]:
        batch = chosen.batch or self.random.integers(1, 4)
        count = self.random.choice([1, 1, 1, 2, 5, 40])
        inputs = {"ids": self.random.integers(VOCABULARY, size=(batch, count)), "pick": np.array(1)}
        if self.appends:
            inputs["mask"] = np.ones((batch, chosen.length + count), np.int64)
        return inputs

    def compare(self, chosen: Conversation, call: Callable[..., tuple[Any, ...]]) -> None:
        inputs = self.inputs(chosen)
        batch, count = inputs["ids"].shape
        fresh = np.zeros((batch, 2, 0, 4) if self.appends else (1, batch, 8), np.float32)
        expected = self.plain(*inputs.values(), *chosen.past or (fresh, fresh))
        for got, wanted in zip(call(**inputs), expected[:2], strict=True):
            assert_allclose(got, wanted, atol=1e-5, strict=True)
        chosen.past, chosen.batch = expected[2:], batch
        chosen.length += count * self.appends

    def run(self, chosen: Conversation) -> None:
        self.compare(chosen, chosen.context)

    def call(self, chosen: Conversation) -> None:
        self.compare(Conversation(chosen.context), self.model)

    def fail(self, chosen: Conversation) -> None:
        inputs = self.inputs(chosen)
        name = self.random.choice(list(inputs))
        if name == "mask":
            inputs[name] = np.pad(inputs[name], [(0, 0), (0, 2)], constant_values=1)
        else:
            inputs[name].flat[-1] = 99
        self.test.assertRaises(granary.Error, chosen.context, **inputs)

    def reset(self, chosen: Conversation) -> None:
        chosen.context.reset()
        chosen.past, chosen.batch, chosen.length = (), 0, 0

    def cut(self, chosen: Conversation) -> None:
        if not self.appends:
            self.test.assertRaisesRegex(granary.Error, "no cache", chosen.context.truncate, 0)
            return
        self.test.assertRaises(granary.Error, chosen.context.truncate, chosen.length + 1)
        chosen.length = int(self.random.integers(chosen.length + 1))
        chosen.context.truncate(chosen.length)
        chosen.past = tuple(half[:, :, : chosen.length] for half in chosen.past)
        if chosen.length == 0:
            chosen.past, chosen.batch = (), 0

    def copy(self, chosen: Conversation) -> None:
        branch = Conversation(chosen.context.copy(), chosen.past, chosen.batch, chosen.length)
        self.conversations[self.random.integers(3)] = branch


class SameAsWithoutState(UserTest):
    def check(self, graph: str, opset: int = 18) -> None:
        model = compile_graph(graph, opset, state=STATE, threads=2)
        plain = compile_graph(graph, opset, threads=2)
        with ThreadPoolExecutor(4) as pool:
            runs = [
                pool.submit(RandomSteps(self, model, plain, seed).take, 200) for seed in range(8)
            ]
        for seed, run in enumerate(runs):
            with self.subTest(seed=seed):
                run.result()

    def test_attention_that_is_spelled_out(self) -> None:
        self.check(decoder(SPELLED_OUT))

    def test_the_attention_of_onnx(self) -> None:
        self.check(decoder(ONNX_ATTENTION), opset=23)

    def test_group_query_attention(self) -> None:
        self.check(decoder(GROUP_QUERY_ATTENTION))

    def test_a_recurrent_model(self) -> None:
        self.check(RECURRENT)


def numbers(*values: float) -> Any:
    return np.array(values, np.float32)


class Contexts(UserTest):
    def test_the_state_leaves_the_ports_and_the_last_position_is_all_that_is_given(self) -> None:
        graph, ids = decoder(SPELLED_OUT), np.array([[3, 1, 4]])
        inputs = ids, np.array(0), np.ones_like(ids)
        (whole, _) = compile_graph(graph, state=STATE)(*inputs)
        context = compile_graph(graph, state=STATE, last_position=["logits"]).context()
        self.assertEqual([port.name for port in context.inputs], ["ids", "pick", "mask"])
        self.assertEqual([port.name for port in context.outputs], ["logits", "picked"])
        assert_allclose(context(*inputs)[0], whole[:, -1:], atol=1e-5, strict=True)
        self.assertEqual(context.length, 3)
        with self.assertRaisesRegex(granary.Error, r"(?=.*\b7\b)(?=.*\b[35]\b)"):
            context(ids[:, :2], np.array(0), np.ones((1, 7), np.int64))

    def test_a_merged_decoder_keeps_what_its_first_step_computed(self) -> None:
        graph = """(bool later, float[b, 2, n] x, float[b, e] source,
                    float[b, 2, p] past_own, float[b, e_out] past_cross)
            => (y, present_own, present_cross) {
            y, present_own, present_cross = If(later) <
                then_branch = step () => (sum, own, cross) {
                    own = Concat<axis=2>(past_own, x)
                    total = ReduceSum(past_cross)
                    sum = Add(own, total)
                    cross = Constant<value = float[0, 1] {}>() },
                else_branch = first () => (sum, own, cross) {
                    own = Identity(x)
                    sum = Identity(x)
                    cross = Neg(source) }> }"""
        context = compile_graph(graph, state=STATE).context()
        x, source = floats(3, 2, 9), floats(3, 4)
        context(np.array(False), x[..., :2], source)
        for first, end in ((2, 3), (3, 7), (4, 9)):
            context.truncate(first)
            (y,) = context(np.array(True), x[..., first:end], 0 * source)
            assert_allclose(y, x[..., :end] - source.sum(), atol=1e-5, strict=True)
        self.assertRaisesRegex(granary.Error, "ended at 2 replaced", context.truncate, 1)
        with self.assertRaisesRegex(granary.Error, r"(?=.*\b3\b)(?=.*\b1\b)"):
            context(np.array(True), x[:1], source[:1])

    def test_a_scatter_into_the_state_is_undone_when_the_run_fails(self) -> None:
        for read in ("present_table", "past_table"):
            graph = f"""(float[2, n, 3] x, int64[2] starts, int64 pick, float[2, 6, 3] past_table)
                => (y, present_table) {{
                present_table = TensorScatter(past_table, x, starts)
                sum = Add(present_table, {read})
                y = Gather<axis=2>(sum, pick) }}"""
            context = compile_graph(graph, 24, state=STATE).context()
            plain = compile_graph(graph, 24)
            table, random = np.zeros((2, 6, 3), np.float32), np.random.default_rng(0)
            for seed in range(100):
                x = floats(2, random.integers(3), 3, seed=seed)
                inputs = x, random.integers(7, size=2), np.array(random.integers(4))
                try:
                    expected, table = plain(*inputs, table)
                except granary.Error:
                    self.assertRaises(granary.Error, context, *inputs)
                else:
                    assert_array_equal(context(*inputs)[0], expected)

    def test_group_query_attention_refuses_a_padded_mask(self) -> None:
        context = compile_graph(decoder(GROUP_QUERY_ATTENTION), state=STATE).context()
        with self.assertRaisesRegex(granary.Error, r"all ones(?=.* = 2\b)(?=.* = 3\b)"):
            context(np.ones((2, 3), np.int64), np.array(0), np.array([[1, 1, 1], [1, 1, 0]]))
        self.assertEqual(context.length, 0)

    def test_group_query_attention_fills_a_past_of_fixed_size(self) -> None:
        graph = decoder(GROUP_QUERY_ATTENTION)
        fixed = compile_graph(graph.replace("2, p, 4", "2, 9, 4"), state=STATE).context()
        growing, length = compile_graph(graph, state=STATE).context(), 0
        for ids in [3, 1, 4], [1], [5], [9]:
            length += len(ids)
            inputs = np.array([ids]), np.array(0), np.ones((1, length), np.int64)
            assert_allclose(fixed(*inputs)[0], growing(*inputs)[0], atol=1e-5, strict=True)

    def test_a_cache_of_short_floats_that_grows_as_float32_can_be_cut(self) -> None:
        graph = """(float[2, n] x, float16[2, p] past_x) => (y, present_x) {
            wide = Cast<to=1>(past_x)
            once = Concat<axis=1>(wide, x)
            y = Concat<axis=1>(once, x)
            present_x = Cast<to=10>(y) }"""
        context, plain = compile_graph(graph, state=STATE).context(), compile_graph(graph)
        past = np.zeros((2, 0), np.float16)
        for seed, count in enumerate((3, 1, 5000, 2)):
            x = floats(2, count, seed=seed)
            expected, past = plain(x, past)
            assert_array_equal(context(x)[0], expected)
            past = past[:, :-1]
            context.truncate(context.length - 1)

    def test_run_writes_into_the_caller_s_tensors(self) -> None:
        model, y = compile_graph(HISTORY, state=STATE), numbers(0, 0)
        context = model.context()
        context.run([numbers(1)], out=[y[:1]])
        context.run([numbers(2)], out=[y])
        assert_array_equal(y, [1, 2])
        for x in 3, 4:
            model.run([numbers(x)], out=[y[:1]])
            assert_array_equal(y, [x, 2])

    def test_outputs_outlive_later_calls_the_context_and_the_model(self) -> None:
        for function, expected in ("Abs", np.abs), ("NonZero", np.nonzero):
            context = compile_graph(HISTORY.replace("Abs", function), state=STATE).context()
            gc.collect()
            inputs = [floats(size).round() for size in (0, 5, 10_000, 1, 1)]
            outputs = [context(x)[0] for x in inputs]
            context.reset()
            context(floats(10_007, seed=1).round())
            del context
            for index, y in enumerate(outputs):
                assert_array_equal(y, expected(np.concatenate(inputs[: index + 1])))

    def test_a_context_that_is_dropped_gives_back_its_memory(self) -> None:
        def resident_bytes() -> int:
            return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

        model, x = compile_graph(HISTORY.replace("Abs", "ReduceSum"), state=STATE), floats(10**7)
        context = model.context()
        context(x)
        held = resident_bytes()
        del context
        self.assertLess(resident_bytes(), held - 0.9 * x.nbytes)

    def test_a_cut_cannot_undo_a_run_that_replaced_some_state(self) -> None:
        graph = """(float[1] x, float[p] past_x, float[1] past_sum) => (y, present_x, present_sum) {
            present_x = Concat<axis=0>(past_x, x)
            present_sum = Add(past_sum, x)
            y = Mul(present_x, present_sum) }"""
        context = compile_graph(graph, state=STATE).context()
        context(numbers(1))
        context(numbers(2))
        self.assertRaises(granary.Error, context.truncate, 1)
        context.truncate(2)
        assert_array_equal(context(numbers(3))[0], [6, 12, 18])

    def test_threads_and_forked_processes_continue_one_prompt(self) -> None:
        context, prompt = compile_graph(HISTORY, state=STATE, threads=2).context(), floats(100_000)
        context(prompt)

        def check(branch: granary.Context, x: int) -> None:
            assert_array_equal(branch(numbers(x))[0], np.append(abs(prompt), x))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda x: check(context.copy(), x), range(100)))
        child = multiprocessing.get_context("fork").Process(target=check, args=[context, 1])
        child.start()
        child.join()
        self.assertEqual(child.exitcode, 0)
        for branch in copy.copy(context), copy.deepcopy(context), context:
            check(branch, 2)

    def test_it_draws_the_model_s_random_numbers_until_it_has_a_seed(self) -> None:
        model, x = compile_graph("(float[4] x) => (y) { y = RandomNormalLike(x) }"), floats(4)
        expected = [model(x)[0] for _ in range(3)]
        context = model.context()
        model.set_seed(0)
        assert_array_equal([context(x)[0], model(x)[0], context.copy()(x)[0]], expected)
        context.set_seed(0)
        for y in expected:
            model(x)
            assert_array_equal(context(x)[0], y)

    def test_bad_arguments(self) -> None:
        with self.assertRaisesRegex(granary.Error, r"cache\.\*"):
            compile_graph(HISTORY, state={"cache.*": "present_*"})
        with self.assertRaisesRegex(TypeError, "state must be a dictionary"):
            compile_graph(HISTORY, state="past_*=present_*")
        with self.assertRaisesRegex(TypeError, "last_position must be a list"):
            compile_graph(HISTORY, last_position="y")
        context = compile_graph(HISTORY, state=STATE).context()
        with self.assertRaisesRegex(TypeError, "no input 'past_x'; it has 'x'"):
            context(numbers(1), past_x=numbers())
        for length in -1, 2**64:
            self.assertRaises(ValueError, context.truncate, length)
        self.assertRaises(TypeError, context.truncate, 0.0)


class Stopping(UserTest):
    def setUp(self) -> None:
        super().setUp()
        self.model = compile_graph(ENDLESS_HISTORY, state=STATE)
        self.context = self.model.context()
        self.context(np.array(False), numbers(1))

    def check_state_is_as_it_was(self) -> None:
        self.assertEqual(self.context.length, 1)
        assert_array_equal(self.context.copy()(np.array(False), numbers(2))[0], [3])

    def test_the_context_or_its_model_cancels_a_run(self) -> None:
        for cancel in self.context.cancel, self.model.cancel:
            self.assertFalse(cancel())
            with ThreadPoolExecutor(1) as pool:
                run = pool.submit(self.context, np.array(True), numbers(5))
                while not run.done():
                    cancel()
                    time.sleep(0.01)
            self.assertIsInstance(run.exception(), granary.Cancelled)
            self.check_state_is_as_it_was()

    def test_other_threads_are_refused_until_ctrl_c_stops_the_run(self) -> None:
        uses: list[Callable[[], object]] = [
            lambda: self.context(np.array(False), numbers(7)),
            lambda: self.context.length,
            lambda: self.context.truncate(0),
            self.context.reset,
            self.context.copy,
        ]

        def on_alarm(_number: int, _frame: object) -> None:
            with ThreadPoolExecutor(1) as pool:
                for use in uses:
                    with self.assertRaisesRegex(granary.Error, "in use; give each thread its own"):
                        pool.submit(use).result()
            raise KeyboardInterrupt

        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, on_alarm))
        with self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            self.context(np.array(True), numbers(5))
        self.check_state_is_as_it_was()
