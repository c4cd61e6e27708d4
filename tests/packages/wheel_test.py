"""The Python package, installed from its wheel."""

import gc
import multiprocessing
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import granary
import numpy as np
from fixture import UserTest
from numpy.testing import assert_allclose, assert_array_equal

DIFFERENCE = "(float[n, 2] a, float[n, 2] b) => (y, z) { y = Sub(a, b) z = Greater(a, b) }"


def compile_graph(graph: str, **options: Any) -> granary.Model:
    Path("net.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["" : 18]> net {graph}')
    return granary.compile("net.onnxtxt", **options)


def floats(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class OldTensor:
    """Another library's, from before DLPack had versions."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, *, stream: Any = None) -> Any:
        return self.array.__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class Calls(UserTest):
    def test_the_example_gives_the_expected_output(self) -> None:
        model = granary.compile("examples/tiny_cnn/model.onnxtxt")
        data = Path("examples/tiny_cnn/test_data_set_0")
        (scores,) = model(np.load(data / "input_0.npy", mmap_mode="r"))
        assert_allclose(scores, np.load(data / "output_0.npy"), atol=1e-5)

    def test_inputs_go_in_order_or_by_name_at_any_size(self) -> None:
        model = compile_graph(DIFFERENCE)
        self.assertEqual(model.inputs[1], granary.Port("b", "float32", ("n", 2)))
        self.assertEqual([port.dtype for port in model.outputs], ["float32", "bool"])
        for size in 3, 0, 100:
            a, b = floats(size, 2), floats(size, 2, seed=1)
            for y, z in model(a, b), model(a, b=b), model(b=OldTensor(b), a=a):
                assert_array_equal(y, a - b, strict=True)
                assert_array_equal(z, a > b, strict=True)

    def test_arrays_in_any_layout_and_scalars(self) -> None:
        model = compile_graph("(float[3, 2] a, float b) => (y) { y = Mul(a, b) }")
        for a in floats(2, 3).T, floats(6, 2)[::-2], floats(3, 2).astype(">f4"):
            assert_array_equal(model(a, np.float32(2))[0], a * 2)

    def test_nothing_is_copied_or_kept(self) -> None:
        model = compile_graph(DIFFERENCE)
        a, y, z = floats(10**6, 2), np.ones((10**6, 2), np.float32), np.ones((10**6, 2), bool)
        references = sys.getrefcount(a)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        model.run([a, OldTensor(a)], out=[y, OldTensor(z)])
        self.assertLess(tracemalloc.get_traced_memory()[1], a.nbytes / 10)
        self.assertFalse(y.any() or z.any())
        self.assertEqual(sys.getrefcount(a), references)

    def test_outputs_whose_shape_depends_on_data_outlive_later_calls_and_the_model(self) -> None:
        model = compile_graph("(int64[n] x) => (y) { y = NonZero(x) }")
        inputs = [np.arange(size) % 3 for size in (1, 7, 5000, 20)]
        outputs = [model(x)[0] for x in inputs]
        del model
        gc.collect()
        for x, y in zip(inputs, outputs, strict=True):
            assert_array_equal(y, np.nonzero(x))

    def test_threads_and_forked_processes_share_a_model(self) -> None:
        model = compile_graph("(float[n, n] x) => (y) { y = MatMul(x, x) }", threads=2)

        def check(seed: int) -> None:
            x = floats(50 + seed, 50 + seed, seed=seed)
            assert_allclose(model(x)[0], x @ x, atol=1e-3)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check, range(100)))
        child = multiprocessing.get_context("fork").Process(target=check, args=[200])
        child.start()
        child.join()
        self.assertEqual(child.exitcode, 0)

    def test_a_folder_that_is_compiled_into_again_loads_the_new_code(self) -> None:
        x = floats(4)
        first = compile_graph("(float[4] x) => (y) { y = Neg(x) }", folder="out")
        compile_graph("(float[n] x) => (y) { y = Abs(x) }", folder="out", dims={"n": 4})
        second = granary.load("out")
        self.assertEqual(second.inputs[0].shape, (4,))
        assert_array_equal(first(x)[0], -x)
        assert_array_equal(second(x)[0], abs(x))


class Failures(UserTest):
    def test_compiling_and_loading(self) -> None:
        with self.assertRaisesRegex(granary.Error, "absent.onnx: No such file"):
            granary.compile("absent.onnx")
        with self.assertRaisesRegex(granary.Error, "Frobnicate"):
            compile_graph("(float x) => (y) { y = Frobnicate(x) }")
        with self.assertRaisesRegex(granary.Error, "no compiled model"):
            granary.load("examples")
        with self.assertWarnsRegex(RuntimeWarning, "without the cache"):
            compile_graph(DIFFERENCE, flags=["--cache", "net.onnxtxt"], folder="out")
        self.shell("""sed -i 's/"version": 1/"version": 2/' out/net.json""")
        with self.assertRaisesRegex(granary.Error, "a newer Granary"):
            granary.load("out")

    def test_calling(self) -> None:
        model, a = compile_graph(DIFFERENCE), floats(3, 2)
        with self.assertRaisesRegex(granary.Error, "'b' has type f64, expected f32"):
            model(a, a.astype(float))
        with self.assertRaisesRegex(granary.Error, r"'b' has shape \[2, 2\]"):
            model(a, a[:2])
        for inputs, named in ([a], {}), ([a, a, a], {}), ([a], {"a": a}), ([a, a], {"c": a}):
            with self.assertRaisesRegex(TypeError, r"inputs are \['a', 'b'\]"):
                model(*inputs, **named)
        with self.assertRaisesRegex(TypeError, "not list"):
            model(a, a.tolist())
        frozen = a.copy()
        frozen.flags.writeable = False
        with self.assertRaisesRegex(BufferError, "cannot be written"):
            model.run([a, a], out=[frozen, a > 0])
        self.assertFalse(model(a, a)[0].any())


class Command(UserTest):
    def test_it_is_the_program_of_the_archive(self) -> None:
        launcher = Path(sys.executable).with_name("granary")
        self.assertEqual(self.shell(f"{launcher} --version"), self.shell("granary --version"))
        self.assertIn("ok", self.shell(f"{launcher} verify examples/tiny_cnn"))
