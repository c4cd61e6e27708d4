"""State in device memory, on the fake driver."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import granary
import numpy as np
import state_test
from fixture import UserTest
from graphs import compile_graph, floats
from numpy.testing import assert_array_equal
from state_test import STATE, RandomSteps, decoder

GPU = "cuda:sm_80"
STEPS = """
import granary, numpy as np
context = granary.compile("net.onnxtxt", state={"past_*": "present_*"}, target="cuda:sm_80").context()
for length in range(3, 23):
    ids = np.ones((1, length - context.length), np.int64)
    context(ids, np.array(0), np.ones((1, length), np.int64))
del context
"""


class StateOnAGpu(UserTest):
    def test_it_is_the_same_as_a_cpu_without_state(self) -> None:
        for graph, opset in (
            (decoder(state_test.SPELLED_OUT), 18),
            (decoder(state_test.ONNX_ATTENTION), 23),
            (decoder(state_test.GROUP_QUERY_ATTENTION), 18),
            (state_test.RECURRENT, 18),
        ):
            model = compile_graph(graph, opset, state=STATE, target=GPU)
            RandomSteps(self, model, compile_graph(graph, opset), seed=0).take(40)

    def test_a_cache_whose_rows_are_not_aligned_can_be_cut(self) -> None:
        context = compile_graph(state_test.HISTORY, state=STATE, target=GPU).context()
        x = floats(2000)
        context(x[:3])
        context(x[3:])
        context.truncate(5)
        assert_array_equal(context(x[5:7])[0], np.abs(x[:7]))

    def test_a_scatter_leaves_the_state_as_it_was_when_the_run_fails(self) -> None:
        graph = """(float[1, 1, 3] x, int64[1] starts, int64 pick, float[1, 2, 3] past_table)
            => (y, present_table) {
            present_table = TensorScatter(past_table, x, starts)
            y = Gather<axis=2>(present_table, pick) }"""
        context = compile_graph(graph, 24, state=STATE, target=GPU).context()
        ones = np.ones((1, 1, 3), np.float32)
        context(ones, np.array([0]), np.array(0))
        self.assertRaises(granary.Error, context, 5 * ones, np.array([0]), np.array(9))
        assert_array_equal(context(2 * ones, np.array([1]), np.array(0))[0], [[1, 2]])

    def test_each_step_of_a_decoder_is_one_graph(self) -> None:
        compile_graph(decoder(state_test.ONNX_ATTENTION), 23, state=STATE, target=GPU)
        environment = os.environ | {"FAKE_CUDA_LOG": "calls"}
        subprocess.run([sys.executable, "-c", STEPS], env=environment, check=True)
        calls = Counter(Path("calls").read_text().splitlines())
        self.assertEqual(calls["cuGraphInstantiateWithFlags"], 1, calls)
        self.assertEqual(calls["cuGraphLaunch"], 19, calls)
