"""Models in ONNX's text format that have many inputs or outputs, for measuring compile time."""

from collections.abc import Callable
from functools import partial

from .synthetic import HEADER


def each(template: str, count: int, separator: str = ", ") -> str:
    """Repeats the template, with a number in the place of each #."""
    return separator.join(template.replace("#", str(index)) for index in range(count))


def model(inputs: str, outputs: str, nodes: str) -> str:
    return f"{HEADER}\nnet ({inputs}) => ({outputs}) {{\n{nodes}\n}}\n"


def variadic(operator: str, shape: str, count: int) -> str:
    nodes = f"y = {operator}({each('x#', count)})"
    return model(each(f"float[{shape}] x#", count), "float[?, ?] y", nodes)


def split(extent: str, count: int) -> str:
    nodes = f"{each('y#', count)} = Split <axis = 1, num_outputs = {count}> (x)"
    return model(f"float[4, {extent or 8 * count}] x", each("float[?, ?] y#", count), nodes)


def sequence(reader: str, count: int) -> str:
    nodes = f"s = SequenceConstruct({each('x#', count)}) y = {reader}"
    return model(f"int64 at, {each('float[?, 8] x#', count)}", "float[?, ?] y", nodes)


def conditional(count: int) -> str:
    """The branches give different extents, so each result has a variable of its own."""

    def branch(name: str, node: str) -> str:
        nodes = each(f"{name}# = {node}", count, "\n")
        return f"{name}_branch = {name} () => ({each(f'float[?, 8] {name}#', count)}) {{ {nodes} }}"

    branches = f"{branch('then', 'Relu(x#)')}, {branch('else', 'Concat <axis = 0> (x#, x#)')}"
    nodes = f"{each('y#', count)} = If <{branches}> (c)"
    return model(f"bool c, {each('float[?, 8] x#', count)}", each("float[?, 8] y#", count), nodes)


def loop(step: str, count: int) -> str:
    nodes = each(f"b# = {step}", count, "\n")
    body = (
        f"body (int64 i, bool go, {each('float[?, 8] a#', count)})"
        f" => (bool again, {each('float[?, 8] b#', count)}) {{ again = Identity(go) {nodes} }}"
    )
    nodes = f'{each("y#", count)} = Loop <body = {body}> (n, "", {each("x#", count)})'
    return model(f"int64 n, {each('float[?, 8] x#', count)}", each("float[?, 8] y#", count), nodes)


# Each function returns a model whose one large node has so many values.
WIDE_NODES: dict[str, Callable[[int], str]] = {
    "`Sum`, fixed": partial(variadic, "Sum", "4, 8"),
    "`Sum`, one name": partial(variadic, "Sum", "batch, 8"),
    "`Sum`, unnamed": partial(variadic, "Sum", "?, 8"),
    "`Max`, unnamed": partial(variadic, "Max", "?, ?"),
    "`Mean`, unnamed": partial(variadic, "Mean", "?, 8"),
    "`Concat`, fixed": partial(variadic, "Concat <axis = 1>", "4, 8"),
    "`Concat`, one name": partial(variadic, "Concat <axis = 1>", "batch, length"),
    "`Concat`, unnamed": partial(variadic, "Concat <axis = 1>", "?, ?"),
    "`Split`, fixed": partial(split, ""),
    "`Split`, symbolic": partial(split, "length"),
    "`ConcatFromSequence`": partial(sequence, "ConcatFromSequence <axis = 0> (s)"),
    "`SequenceAt`": partial(sequence, "SequenceAt(s, at)"),
    "`If`": conditional,
    "`Loop`": partial(loop, "Relu(a#)"),
    "`Loop`, growing values": partial(loop, "Concat <axis = 0> (a#, x#)"),
}


def decoder(layers: int, *, has_names: bool) -> str:
    """Returns layers of attention with a past, each of which adds the positions and the mask."""

    def tensor(*extents: str | int) -> str:
        shown = (str(each) if has_names or isinstance(each, int) else "?" for each in extents)
        return f"float[{', '.join(shown)}]"

    state, past, whole = (tensor("batch", rows, 16) for rows in ("length", "past", "total"))
    layer = """
        q# = Add(x#, positions)
        keys# = Concat <axis = 1> (k#, q#) values# = Concat <axis = 1> (v#, x#)
        t# = Transpose <perm = [0, 2, 1]> (keys#) s# = MatMul(q#, t#) m# = Add(s#, mask)
        p# = Softmax(m#) a# = MatMul(p#, values#)"""
    nodes = (f"{layer.replace('#', str(i))} x{i + 1} = Add(x{i}, a{i})" for i in range(layers))
    inputs = f"{state} x0, {state} positions, {tensor('batch', 'length', 'total')} mask"
    return model(
        f"{inputs}, {each(f'{past} k#, {past} v#', layers)}",
        f"{state} x{layers}, {each(f'{whole} keys#, {whole} values#', layers)}",
        "".join(nodes),
    )
