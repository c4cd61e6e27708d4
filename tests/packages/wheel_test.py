"""The Python package, installed from its wheel."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import granary
import ml_dtypes
import numpy as np
from fixture import SOURCE, UserTest
from graphs import compile_graph, floats
from numpy.testing import assert_allclose, assert_array_equal

DIFFERENCE = "(float[n, 2] a, float[n, 2] b) => (y, z) { y = Sub(a, b) z = Greater(a, b) }"
ENDLESS = """(bool go, float[2] x) => (y) {
    y = Loop <body = step (int64 i, bool on, float[2] a) => (bool more, float[2] b) {
        more = And(on, go)
        b = Neg(a) }> ("", go, x) }"""


class OldTensor:
    """Another library's, from before DLPack had versions."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, *, stream: Any = None) -> Any:
        return self.array.__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class Calls(UserTest):
    def test_a_large_output_s_memory_is_reused_only_when_nothing_views_it(self) -> None:
        model, x = compile_graph("(float[n] x) => (y) { y = Neg(x) }"), floats(100_000)
        (first,) = model(x)
        address, view = first.ctypes.data, first[5:]
        del first
        (second,) = model(2 * x)
        assert_array_equal(view, -x[5:])
        del view
        (third,) = model(floats(100_100))
        self.assertEqual(third.ctypes.data, address)
        del model
        assert_array_equal(second, -2 * x)
        assert_array_equal(third, -floats(100_100))

    def test_the_types_of_ml_dtypes_go_in_and_out(self) -> None:
        graph = "(int4[n] x) => (y, z) { y = Cast<to=17>(x) z = Cast<to=16>(x) }"
        model, x = compile_graph(graph, opset=25), np.array([-8, 7, -1], ml_dtypes.int4)
        self.assertEqual(model.inputs[0].dtype, "int4")
        y, z = model(x)
        self.assertEqual((y.dtype, z.dtype), (ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16))
        self.assertEqual((y.tolist(), z.tolist()), ([-8, 7, -1], [-8, 7, -1]))
        with self.assertRaisesRegex(granary.Error, "'x' has type float8e4m3fn, expected int4"):
            model(y)
        model = compile_graph(graph, opset=25)
        with (
            mock.patch.dict(sys.modules, ml_dtypes=None),
            self.assertRaisesRegex(granary.Error, "NumPy has no float8_e4m3fn for output 'y'"),
        ):
            model(x)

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

    def test_a_model_describes_itself_and_names_its_outputs(self) -> None:
        Path("net.onnxtxt").write_text(
            '<ir_version: 8, opset_import: ["": 18], metadata_props: ["labels": "cat\ndog"]> net'
            '(float["past + new", ?] a) => (y, z) { y = Neg(a) z = Abs(a) }'
        )
        model, a = granary.compile("net.onnxtxt", target="x86-64"), floats(3, 2)
        self.assertEqual(model.metadata, {"labels": "cat\ndog"})
        ports = [f"{name}: float32[past + new, a:1]" for name in "ayz"]
        self.assertEqual(
            repr(model), "<granary.Model 'net' for x86-64 ({}) -> ({}, {})>".format(*ports)
        )
        outputs = pickle.loads(pickle.dumps(model(a)))
        self.assertIs(outputs["z"], outputs[1])
        assert_array_equal(dict(outputs)["y"], -a)
        self.assertRaisesRegex(KeyError, "no output 'a'", outputs.__getitem__, "a")
        self.assertIn(f"granary {granary.__version__}", self.shell("granary --version"))

    def test_calls_that_differ_in_any_way_follow_each_other(self) -> None:
        model, random = compile_graph(DIFFERENCE), np.random.default_rng(0)
        forms = np.asarray, np.asfortranarray, OldTensor, lambda x: x.astype(">f4")
        for seed in range(200):
            a, b = floats(2, random.choice([0, 1, 2, 3000]), 2, seed=seed)
            given = [forms[form](x) for form, x in zip(random.choice(4, 2), (a, b), strict=True)]
            if seed % 5 == 0:
                self.assertRaises(granary.Error, model, a, b.ravel())
            if seed % 3 == 0:
                model.run(given, out=[y := np.empty_like(a), a > 0])
            else:
                y = model(*given)["y"]
            assert_array_equal(y, a - b, strict=True)

    def test_a_pickled_model_needs_none_of_its_files(self) -> None:
        x = floats(2)
        graph = "(float[2] x) => (y) <float[2] w = {2, 3}> { y = Mul(x, w) }"
        models = [compile_graph(graph), compile_graph(graph, folder="out")]
        models.append(granary.load("out", mmap=True))
        self.shell("rm -r out net.onnxtxt")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for model in models:
                assert_array_equal(pool.submit(model, x).result()["y"], x * np.float32([2, 3]))

    def test_results_that_are_kept_hold_no_context(self) -> None:
        def mapped_bytes() -> int:
            return int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")

        graph = "(float[n, n] x) => (y) { p = MatMul(x, x) s = ReduceMax(p) y = NonZero(s) }"
        model, x = compile_graph(graph, threads=1), floats(512, 512)
        model(x)
        before, kept = mapped_bytes(), [model(x) for _ in range(50)]
        self.assertLess(mapped_bytes() - before, len(kept) * x.nbytes / 10)

    def test_a_seed_repeats_the_calls(self) -> None:
        model = compile_graph(
            "(int64[1] n) => (y) { x = ConstantOfShape(n) y = RandomNormalLike(x) }"
        )
        size = np.array([5])
        draws = []
        for seed in 2**64 - 1, 2**64 - 1, 0:
            model.set_seed(seed)
            draws.append([model(size)[0], model(size)[0]])
        assert_array_equal(draws[0], draws[1])
        self.assertEqual(len(np.unique(draws)), 20)
        self.assertRaises(ValueError, model.set_seed, -1)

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


class Files(UserTest):
    SCALED = "(float[2] x) => (y) <float[2] w = {%d, 3}> { y = %s(x, w) }"

    def test_a_folder_that_is_copied_over_leaves_loaded_models_as_they_are(self) -> None:
        x = floats(2)
        models = [compile_graph(self.SCALED % (2, "Mul"), folder="out")]
        for graph in self.SCALED % (5, "Mul"), self.SCALED % (7, "Add"):
            compile_graph(graph, folder="new")
            self.shell("cp new/* out")
            models.append(granary.load("out"))
        self.shell("truncate -s 0 out/*")
        for model, y in zip(models, [x * [2, 3], x * [5, 3], x + [7, 3]], strict=True):
            assert_allclose(model(x)[0], y, rtol=1e-6)

    def test_mapped_weights_that_are_copied_over_are_an_error(self) -> None:
        compile_graph(self.SCALED % (2, "Mul"), folder="out")
        compile_graph(self.SCALED % (5, "Mul"), folder="new")
        model = granary.load("out", mmap=True)
        assert_array_equal(model(np.ones(2, np.float32))[0], [2, 3])
        self.shell("cp new/* out")
        with self.assertRaisesRegex(granary.Error, "overwritten after it was loaded"):
            model(floats(2))

    def test_files_that_are_half_copied_or_missing_are_named(self) -> None:
        compile_graph(self.SCALED % (2, "Mul"), folder="good")
        for damage, message in (
            ("truncate -s 5000 out/libnet.so", "out/libnet.so is not a whole"),
            ("truncate -s 0 out/libnet.so", "out/libnet.so is not a whole"),
            ("rm out/libnet.so", "out/libnet.so: cannot open: No such file"),
            ("truncate -s -1 out/net.weights", "out/net.weights: is truncated"),
            ("truncate -s 0 out/net.weights", "out/net.weights: not a Granary"),
            ("rm out/net.weights", "out/net.weights: cannot open: No such file"),
        ):
            self.shell(f"cp -rT good out; {damage}")
            with self.assertRaisesRegex(granary.Error, message):
                granary.load("out", name="net")

    def test_a_model_that_is_dropped_gives_back_its_library(self) -> None:
        def held() -> tuple[int, int]:
            maps = Path("/proc/self/maps").read_text()
            return maps.count("libnet.so"), len(os.listdir("/proc/self/fd"))

        compile_graph(DIFFERENCE, folder="out")
        gc.collect()
        before = held()
        model = granary.load("out", threads=2)
        model(floats(3, 2), floats(3, 2))
        self.assertGreater(held(), before)
        del model
        self.assertEqual(held(), before)

    def test_a_folder_of_the_first_format_loads(self) -> None:
        folder = SOURCE / "tests/release/formats/v1"
        for mmap in False, True:
            model = granary.load(folder / "compiled", mmap=mmap)
            (y,) = model(np.load(folder / "data_set/input_0.npy"))
            assert_allclose(y, np.load(folder / "data_set/output_0.npy"), rtol=1e-6)
            context = model.context().copy()
            context.reset()
            context.truncate(0)
            assert_array_equal(context(np.load(folder / "data_set/input_0.npy"))[0], y)
            self.assertEqual(context.length, 0)
            self.assertRaises(granary.Error, context.truncate, 1)
            with self.assertRaisesRegex(granary.Error, "compile it again"):
                model.cancel()


class Stopping(UserTest):
    def test_ctrl_c_stops_an_endless_loop_and_other_handlers_let_it_go_on(self) -> None:
        model, x = compile_graph(ENDLESS), floats(2)
        alarms: list[int] = []

        def on_alarm(number: int, _frame: object) -> None:
            alarms.append(number)
            if len(alarms) % 2 == 0:
                signal.raise_signal(signal.SIGINT)
            signal.setitimer(signal.ITIMER_REAL, 0.05)

        for number, handler in (
            (signal.SIGALRM, on_alarm),
            (signal.SIGINT, signal.default_int_handler),
        ):
            self.addCleanup(signal.signal, number, signal.signal(number, handler))
        for expected in 2, 4:
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                model(np.array(True), x)
            self.assertEqual(len(alarms), expected)
            assert_array_equal(model(np.array(False), x)[0], x)

    def test_cancel_stops_the_runs_of_other_threads(self) -> None:
        model, x = compile_graph(ENDLESS), floats(2)
        self.assertEqual(model.cancel(), 0)
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(model, np.array(True), x) for _ in range(2)]
            while not all(run.done() for run in runs):
                model.cancel()
                time.sleep(0.01)
        for run in runs:
            self.assertIsInstance(run.exception(), granary.Cancelled)
        assert_array_equal(model(np.array(False), x)[0], x)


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

    def test_messages_name_python_s_calls(self) -> None:
        with self.assertRaisesRegex(granary.Error, "`dims=` m: the model has no such dimension"):
            compile_graph(DIFFERENCE, dims={"m": 1})
        with self.assertRaisesRegex(granary.Error, r"`granary.check\(path\)` lists all 3 problems"):
            compile_graph("(float x) => (a, b, c) { a = Frob(x) b = Frob(x) c = Twiddle(x) }")
        findings = [(each.operator, len(each.places)) for each in granary.check("net.onnxtxt")]
        self.assertEqual(findings, [("Frob", 2), ("Twiddle", 1)])
        model = compile_graph("(int64[n] x) => (y) { y = NonZero(x) }")
        self.assertEqual(granary.check("net.onnxtxt"), [])
        with self.assertRaisesRegex(granary.Error, "call the model instead of its `run`"):
            model.run([np.arange(3)], out=[np.zeros((1, 2), np.int64)])

    def test_calling(self) -> None:
        model, a = compile_graph(DIFFERENCE), floats(3, 2)
        with self.assertRaisesRegex(granary.Error, "'b' has type float64, expected float32"):
            model(a, a.astype(float))
        with self.assertRaisesRegex(granary.Error, r"'b' has shape \[2, 2\]"):
            model(a, a[:2])
        for inputs, named, message in (
            ([a], {}, "^input 'b' is missing$"),
            ([], {}, "^inputs 'a', 'b' are missing$"),
            ([a, a, a], {}, "has 2 inputs, but was given 3"),
            ([a], {"a": a}, "'a' is given twice"),
            ([a], {"c": a}, "no input 'c'; it has 'a', 'b'"),
        ):
            with self.assertRaisesRegex(TypeError, message):
                model(*inputs, **named)
        with self.assertRaisesRegex(TypeError, "no model takes an array of complex64"):
            model(a, a.astype(np.complex64))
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
