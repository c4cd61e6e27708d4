"""InferenceSession beside ONNX Runtime's, what stays on ONNX Runtime, and verify."""

import pickle
import subprocess
import sys
import unittest
import warnings
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Any

import granary
import granary.backend
import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_array_equal
from onnxruntime import InferenceSession as TheirSession
from onnxruntime import SessionOptions as TheirOptions
from onnxruntime.quantization import quantize_dynamic

from benchmarks.harness.command import ROOT

granary.replace_onnxruntime()

SCALED = """(float[batch, ?] x, int64[batch] k) => (float[rows, ?] y, int64[batch] z)
    <float[1] w = {3}> { y = Mul(x, w) z = Neg(k) }"""
FEED = {"x": np.arange(6, dtype=np.float32).reshape(2, 3), "k": np.array([4, 5])}


def save(graph: str, name: str = "net.onnx") -> Any:
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "own": 1],
        producer_name: "a hand", domain: "org.example", model_version: 7, doc_string: "Scales.",
        metadata_props: ["character": "é\\"\\n中"]> net {graph}""")
    onnx.save(model, name)
    return model


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(chdir(self.enterContext(TemporaryDirectory())))
        self.enterContext(warnings.catch_warnings(action="error", category=RuntimeWarning))
        self.model = save(SCALED)

    def assert_same(self, ours: Any, theirs: Any) -> None:
        self.assertIsInstance(ours, list)
        for a, b in zip(ours, theirs, strict=True):
            assert_array_equal(a, b, strict=True)


class Session(InFolder):
    def test_it_describes_and_runs_a_model_as_onnx_runtime_does(self) -> None:
        theirs = TheirSession("net.onnx")
        for source in "net.onnx", self.model.SerializeToString():
            ours = pickle.loads(pickle.dumps(granary.InferenceSession(source)))
            for ask in "get_inputs", "get_outputs":
                ports = [
                    [(x.name, x.type, x.shape) for x in getattr(s, ask)()] for s in (ours, theirs)
                ]
                self.assertEqual(*ports)
            for field, value in vars(ours.get_modelmeta()).items():
                self.assertEqual(value, getattr(theirs.get_modelmeta(), field), field)
            self.assertEqual(ours.get_providers(), theirs.get_providers())
            self.assertEqual(ours.get_provider_options(), theirs.get_provider_options())
            for names in None, [], ["z"], ["z", "y"]:
                self.assert_same(ours.run(names, FEED), theirs.run(names, FEED))
            self.assert_same(ours.run(None, FEED | {"k": [4, 5]}), theirs.run(None, FEED))

    def test_options_fix_dimensions_and_ignore_those_of_other_models(self) -> None:
        options = granary.SessionOptions()
        options.intra_op_num_threads = 1
        for name in "other", "batch":
            options.add_free_dimension_override_by_name(name, 2)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.assertEqual(
            granary.InferenceSession("net.onnx", options).get_inputs()[0].shape, [2, None]
        )

    def test_what_it_cannot_honour_is_refused_or_named(self) -> None:
        options: Any = granary.SessionOptions()
        options.add_initializer("w", None)
        with self.assertRaisesRegex(granary.Error, "cannot honour .* add_initializer"):
            granary.InferenceSession("net.onnx", options)
        with self.assertWarnsRegex(RuntimeWarning, "use granary.SessionOptions"):
            granary.InferenceSession("net.onnx", TheirOptions())
        with self.assertWarnsRegex(RuntimeWarning, "no CUDAExecutionProvider"):
            session = granary.InferenceSession(
                "net.onnx", providers=[("CUDAExecutionProvider", {})]
            )
        with self.assertRaisesRegex(ValueError, "^input 'k' is missing$"):
            session.run(None, {"x": FEED["x"]})
        with self.assertRaisesRegex(ValueError, "no output 'w'"):
            session.run(["w"], FEED)


class Replacement(InFolder):
    def assert_moves(self, reason: str, action: Any) -> Any:
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = action()
        self.assertEqual(len(caught), 1)
        self.assertRegex(str(caught[0].message), f"^net.onnx stays on ONNX Runtime: .*{reason}")
        return result

    def test_a_session_runs_on_granary_and_is_still_onnx_runtimes_type(self) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_free_dimension_override_by_name("batch", 2)
        session = onnxruntime.InferenceSession(
            "net.onnx", options, onnxruntime.get_available_providers()
        )
        self.assertIsInstance(session, TheirSession)
        self.assertIsInstance(session._engine, granary.InferenceSession)
        self.assertFalse(hasattr(session, "_repr_html_"))
        self.assertEqual(session.get_inputs()[1].shape, [2])
        session.set_providers(["CPUExecutionProvider"])
        self.assert_same(
            session.run(None, FEED, onnxruntime.RunOptions()),
            TheirSession("net.onnx").run(None, FEED),
        )

    def test_a_wrong_call_raises_onnx_runtimes_exception_and_moves_nothing(self) -> None:
        session = onnxruntime.InferenceSession("net.onnx")
        with self.assertRaises(onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument):
            session.run(None, FEED | {"k": FEED["x"]})
        self.assertIsInstance(session._engine, granary.InferenceSession)

    def test_a_model_that_is_refused_stays_with_one_warning(self) -> None:
        for graph, feed, reason in (
            (
                "(string[1] x) => (string[1] y) { y = Identity(x) }",
                np.array(["a"], object),
                "string",
            ),
            (
                "(float[1, 2] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 4]>(x) }",
                np.ones((1, 2), np.float32),
                "ZipMap",
            ),
        ):
            save(graph)
            session = self.assert_moves(reason, lambda: onnxruntime.InferenceSession("net.onnx"))
            for _ in range(2):
                self.assertEqual(
                    list(session.run(None, {"x": feed})[0]),
                    list(TheirSession("net.onnx").run(None, {"x": feed})[0]),
                )

    def test_other_weights_are_used_whichever_way_they_come(self) -> None:
        other = np.array([5], np.float32)
        options, value = (
            onnxruntime.SessionOptions(),
            onnxruntime.OrtValue.ortvalue_from_numpy(other),
        )
        options.add_initializer("w", value)
        session = self.assert_moves(
            "add_initializer", lambda: onnxruntime.InferenceSession("net.onnx", options)
        )
        assert_array_equal(session.run(["y"], FEED)[0], 5 * FEED["x"])

        self.model.graph.input.append(
            onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [1])
        )
        onnx.save(self.model, "net.onnx")
        session = onnxruntime.InferenceSession("net.onnx")
        (y,) = self.assert_moves("no input 'w'", lambda: session.run(["y"], FEED | {"w": other}))
        assert_array_equal(y, 5 * FEED["x"])

    def test_io_binding_moves_a_session_once_it_is_used(self) -> None:
        session = onnxruntime.InferenceSession("net.onnx")
        binding = onnxruntime.IOBinding(session)
        self.assert_moves("I/O binding", lambda: binding.bind_output("y"))
        for name, array in FEED.items():
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        assert_array_equal(binding.copy_outputs_to_cpu()[0], 3 * FEED["x"])
        self.assert_moves("io_binding", onnxruntime.InferenceSession("net.onnx").io_binding)

    def test_a_late_move_never_runs_another_model(self) -> None:
        options = onnxruntime.SessionOptions()
        moves, shares, stale = (
            onnxruntime.InferenceSession("net.onnx", each) for each in (None, options, None)
        )
        with chdir(self.enterContext(TemporaryDirectory())):
            save(SCALED.replace("{3}", "{7}"))
            self.assert_moves("io_binding", moves.io_binding)
        assert_array_equal(moves.run(["y"], FEED)[0], 3 * FEED["x"])

        value = onnxruntime.OrtValue.ortvalue_from_numpy(np.array([5], np.float32))
        options.add_initializer("w", value)
        self.assertRaisesRegex(granary.Error, "have changed", shares.io_binding)
        save(SCALED.replace("{3}", "{5}").replace("rows", "other_rows"))
        self.assertRaisesRegex(granary.Error, "have changed", stale.io_binding)
        self.assertRaisesRegex(ValueError, "are missing", stale.run, None, {})
        assert_array_equal(stale.run(["y"], FEED)[0], 3 * FEED["x"])

    def test_its_default_options_are_onnx_runtimes(self) -> None:
        session = onnxruntime.InferenceSession("net.onnx")
        self.assertIsInstance(session.get_session_options(), TheirOptions)
        self.assertRaisesRegex(TypeError, "cannot pickle", pickle.dumps, session)
        copy = pickle.loads(pickle.dumps(session._engine))
        self.assert_same(copy.run(None, FEED), session.run(None, FEED))

    def test_a_zip_map_is_found_in_a_function(self) -> None:
        save("""(float[1, 2] x) => (seq(map(int64, float)) y) { y = own.Zip(x) }
            <domain: "own", opset_import: ["ai.onnx.ml": 3]>
            Zip (a) => (b) { b = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 4]>(a) }""")
        self.assert_moves("ZipMap", lambda: onnxruntime.InferenceSession("net.onnx"))


class Verify(InFolder):
    def test_a_model_with_external_data(self) -> None:
        weight = onnx.numpy_helper.from_array(np.array([3], np.float32), "w")
        self.model.graph.initializer[0].CopyFrom(weight)
        onnx.save(self.model, "split.onnx", save_as_external_data=True, size_threshold=0)
        self.assertRegex(granary.verify("split.onnx"), "^ok")

    def test_on_random_and_given_inputs(self) -> None:
        self.assertRegex(granary.verify("net.onnx"), "^ok")
        self.assertRegex(granary.verify("net.onnx", {"x": FEED["x"]}), "^ok")
        save("(float[40] x) => (float[40] y) { y = RandomNormalLike(x) }")
        with self.assertRaisesRegex(granary.Error, "^net.onnx: output_0.npy: .*expected"):
            granary.verify("net.onnx")

    def test_a_quantised_model_is_judged_by_its_original(self) -> None:
        model = save("(float[n, 64] x) => (float[n, 64] y) { t = MatMul(x, w) y = MatMul(t, w) }")
        weight = np.random.default_rng(0).standard_normal((64, 64), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
        onnx.save(model, "net.onnx")
        quantize_dynamic("net.onnx", "int8.onnx", reduce_range=True)
        self.assertRegex(granary.verify("int8.onnx", dims={"n": 9}, original="net.onnx"), "^ok")

    def test_the_command(self) -> None:
        np.save("x.npy", FEED["x"])
        command: list[Any] = [
            sys.executable,
            "-P",
            ROOT / "python/launcher.py",
            "verify",
            "--onnxruntime",
            "net.onnx",
        ]
        output = subprocess.check_output(
            [*command, "--input", "x=x.npy", "--tolerance", "0"], text=True
        )
        self.assertRegex(output, "^net.onnx: ok")


class Backend(InFolder):
    def test_a_node_and_inputs_that_decide_a_rank(self) -> None:
        x = FEED["x"].reshape(2, 1, 3)
        assert_array_equal(
            granary.backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [x])[0], -x
        )
        prepared = granary.backend.prepare(
            save("(float[2, 1, 3] x, int64[n] axes) => (y) { y = Unsqueeze(x, axes) }")
        )
        for axes in [0], [1, 4], [0]:
            assert_array_equal(
                prepared.run([x, np.array(axes)])[0], np.expand_dims(x, axes), strict=True
            )
        self.assertFalse(
            granary.backend.is_compatible(save("(float x) => (y) { y = Frobnicate(x) }"))
        )
