"""Steps for If, Loop and Scan, whose subgraphs capture values from the enclosing graph."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from .graph import DATA_SETS, Graph, Value
from .operands import any_axis, is_short, with_shape
from .reference import require


class Body:
    def __init__(self, graph: Graph, dtype: Any) -> None:
        self.graph = graph
        self.kind = helper.np_dtype_to_tensor_dtype(dtype)
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []

    def input(self, kind: int | None = None) -> str:
        """Adds an input: a scalar of type `kind`, or by default a tensor of the body's type."""
        name = self.graph.new_name()
        self.inputs.append(
            helper.make_tensor_value_info(name, kind or self.kind, [] if kind else None)
        )
        return name

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self.graph.new_name()
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def mix(self, left: str, right: str) -> str:
        mixed = self.add(self.graph.random.choice(["Add", "Sub", "Max"]), left, right)
        return self.add(self.graph.random.choice(["Neg", "Abs", "Identity"]), mixed)

    def finish(self, *outputs: str, condition: str | None = None) -> Any:
        declared = [helper.make_tensor_value_info(name, self.kind, None) for name in outputs]
        if condition:
            declared.insert(0, helper.make_tensor_value_info(condition, TensorProto.BOOL, []))
        return helper.make_graph(self.nodes, self.graph.new_name(), self.inputs, declared)


def branch(graph: Graph, x: Value) -> Value:
    other = with_shape(graph, x.dtype, x.shape)
    then, otherwise = Body(graph, x.dtype), Body(graph, x.dtype)
    result = otherwise.mix(other.name, x.name)
    if graph.chance(0.3):  # The branches differ in shape.
        result = otherwise.add("Concat", result, x.name, axis=any_axis(graph, x))
    return graph.add_many(
        "If",
        [graph.random_input(np.bool_, [])],
        1,
        rounds=True,
        captures=[x, other],
        then_branch=then.finish(then.mix(x.name, other.name)),
        else_branch=otherwise.finish(result),
    )[0]


def loop(graph: Graph, x: Value) -> Value:
    other = with_shape(graph, x.dtype, x.shape)
    # With no iteration, ONNX Runtime does not know the shape of what would be stacked.
    count, last = (
        graph.input([np.array(graph.random.randint(1, 4)) for _ in range(DATA_SETS)])
        if graph.chance(0.5)
        else graph.weight(graph.random.randint(1, 4))
        for _ in range(2)
    )
    body = Body(graph, x.dtype)
    iteration, goes_on = body.input(TensorProto.INT64), body.input(TensorProto.BOOL)
    state = body.mix(body.input(), other.name)
    stops = graph.chance(0.5)
    condition = body.add("Less", iteration, last.name) if stops else body.add("Identity", goes_on)
    proto = body.finish(state, body.mix(state, other.name), condition=condition)
    inputs = [count, graph.weight(True, np.bool_), x]
    results = graph.add_many("Loop", inputs, 2, rounds=True, captures=[other, last], body=proto)
    return graph.random.choice(results)


def scan(graph: Graph, x: Value) -> Value:
    axis = any_axis(graph, x) % x.rank
    require(x.is_never_empty and is_short(x))
    first = with_shape(graph, x.dtype, x.shape[:axis] + x.shape[axis + 1 :])
    body = Body(graph, x.dtype)
    state = body.mix(body.input(), body.input())
    results = graph.add_many(
        "Scan",
        [first, x],
        2,
        rounds=True,
        body=body.finish(state, body.add("Neg", state)),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_input_directions=[graph.random.randint(0, 1)],
        scan_output_directions=[graph.random.randint(0, 1)],
    )
    return graph.random.choice(results)


STEPS = [branch, loop, scan]
