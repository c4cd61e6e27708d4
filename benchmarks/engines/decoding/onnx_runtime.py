"""ONNX Runtime's CPU provider, with the fastest way to keep a cache that each model allows."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import OrtValue

from ...models.reference import Feed, inputs_of, open_session
from . import Decoder, DecodingJob

PAST, PRESENT = "past_key_values.", "present."


def keep_last_position(graph: Any) -> None:
    """Puts a Slice before the product that gives the logits, in each branch that has one."""
    logits = graph.output[0]
    logits.type.tensor_type.shape.dim[1].dim_value = 1
    index, node = next((i, n) for i, n in enumerate(graph.node) if logits.name in n.output)
    if node.op_type == "If":
        for branch in node.attribute:
            keep_last_position(branch.g)
        return
    prefix = f"{graph.name}/last_position"
    bounds = {f"{prefix}/starts": -1, f"{prefix}/ends": 2**63 - 1, f"{prefix}/axes": 1}
    graph.initializer.extend(numpy_helper.from_array(np.int64([x]), k) for k, x in bounds.items())
    last = helper.make_node("Slice", [node.input[0], *bounds], [prefix])
    node.input[0] = prefix
    graph.node.insert(index, last)


def new_cache(session: Any, length: int) -> Feed:
    # Unlike np.zeros, this touches each page, so that no timed run has to.
    return {
        port.name: np.full((1, port.shape[1], length, port.shape[3]), 0, np.float32)
        for port in session.get_inputs()
        if port.name.startswith(PAST)
    }


class SharedBuffer:
    """Binds each past and its present to one buffer, to which GroupQueryAttention appends."""

    def __init__(self, session: Any) -> None:
        self.session, self.binding = session, session.io_binding()
        self.names = [port.name for port in session.get_inputs() if not port.name.startswith(PAST)]
        self.cache: Feed = {}
        self.logits = np.empty((1, 1, session.get_outputs()[0].shape[2]), np.float32)
        self.binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(self.logits))

    def reset(self, capacity: int) -> None:
        self.cache = new_cache(self.session, capacity)
        for name, array in self.cache.items():
            buffer = OrtValue.ortvalue_from_numpy(array)
            self.binding.bind_ortvalue_input(name, buffer)
            self.binding.bind_ortvalue_output(name.replace(PAST, PRESENT), buffer)

    def truncate(self, length: int) -> None:
        """There is nothing to do, since the mask gives the length."""

    def run(self, feed: Feed) -> Any:
        for name in self.names:
            self.binding.bind_cpu_input(name, feed[name])
        self.session.run_with_iobinding(self.binding)
        return self.logits


class PresentAsPast:
    """Passes each present back as the next past. Python copies neither."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.pasts = [port.name.replace(PRESENT, PAST) for port in session.get_outputs()[1:]]
        self.cache: Feed = {}

    def reset(self, capacity: int) -> None:
        self.cache = new_cache(self.session, 0)

    def truncate(self, length: int) -> None:
        for name, array in self.cache.items():
            if ".encoder." not in name:
                self.cache[name] = array[:, :, :length].copy()

    def run(self, feed: Feed) -> Any:
        logits, *presents = self.session.run(None, inputs_of(self.session, feed | self.cache))
        # After its first step, a merged decoder gives empty tensors for the encoder's cache.
        self.cache |= {name: y for name, y in zip(self.pasts, presents, strict=True) if y.size}
        return logits


def load(job: DecodingJob) -> Decoder:
    model = onnx.load(job.model, load_external_data=False)
    keep_last_position(model.graph)
    session = open_session(job.model, job.threads, edited=model.SerializeToString())
    appends_in_place = any(node.op_type == "GroupQueryAttention" for node in model.graph.node)
    return SharedBuffer(session) if appends_in_place else PresentAsPast(session)
