"""Models that compile quickly, and that share no kernel."""

import itertools
from pathlib import Path

_WIDTHS = itertools.count(3)


def write_new_model(folder: Path, kernels: int) -> Path:
    widths = list(itertools.islice(_WIDTHS, kernels))
    inputs = ", ".join(f"float[{width}] x{width}" for width in widths)
    outputs = ", ".join(f"float[{width}] y{width}" for width in widths)
    nodes = "\n".join(f"y{width} = Relu(x{width})" for width in widths)
    path = folder / f"net{widths[0]}.onnxtxt"
    header = '<ir_version: 8, opset_import: ["" : 18]>'
    path.write_text(f"{header}\nnet ({inputs}) => ({outputs}) {{\n{nodes}\n}}\n")
    return path


def files_under(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
