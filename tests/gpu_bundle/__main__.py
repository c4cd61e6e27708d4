"""Packs a bundle of at most 60 MB that checks and times compiled models on a GPU. Its machine needs
only x86-64 Linux and NVIDIA's driver. There: tar xf BUNDLE && gpu_check/gpu_check
With --compiler it also packs Granary itself, to compile and tune there with that machine's ptxas.
"""

import argparse
import filecmp
import json
import lzma
import shutil
import subprocess
import sys
import tarfile
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from benchmarks.harness.command import (
    add_granary_options,
    bazel_build,
    exit_with,
    find_granary,
    run_setup,
)
from benchmarks.models.catalog import add_zoo_option

from .case import Makers, write_case
from .graphs import CHECKED, TIMED
from .narrow import narrow_cases
from .node_cases import node_cases
from .seeded import seeded_cases
from .whole_models import whole_models

MAX_BYTES = 60_000_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/checks/gpu_check", description=__doc__)
    parser.add_argument("bundle", type=Path, help="the .tar.gz file to write")
    text = "pack only the cases whose names contain one; * and ? are wildcards"
    parser.add_argument("patterns", nargs="*", metavar="pattern", help=text)
    targets = ["cuda:sm_90", "cuda:sm_80"]
    parser.add_argument("--target", choices=targets, default=targets[0], help="default: the first")
    text = "also write this .tar.xz file, which holds Granary"
    parser.add_argument("--compiler", type=Path, metavar="FILE", help=text)
    add_granary_options(parser)
    add_zoo_option(parser)
    parser.add_argument("--runner", type=Path, help="the bundle's program, instead of building it")
    parser.add_argument("--ptxas", type=Path, required=True, help="default: the pinned one")
    parser.add_argument("--strip", type=Path, default="strip", help="default: the pinned one")
    parser.add_argument("--node-cases", type=Path, required=True, help="default: the pinned ones")
    return parser.parse_intermixed_args()


def choose(makers: Makers, patterns: list[str]) -> Makers:
    chosen = set()
    for pattern in patterns or [""]:
        if not (names := [name for name in makers if fnmatchcase(name, f"*{pattern}*")]):
            sys.exit(f"error: no case's name contains '{pattern}'")
        chosen.update(names)
    return {name: make for name, make in makers.items() if name in chosen}


def build_runner() -> Path:
    return bazel_build("//tests/gpu_bundle:gpu_check") / "tests/gpu_bundle/gpu_check"


def write_cases(makers: Makers, bundle: Path, manifest: Path) -> None:
    entries = []
    for number, (name, make) in enumerate(makers.items()):
        case = make()
        write_case(name, case, bundle)
        path = f"{number}.onnx"
        onnx.save(case.model, manifest.parent / path)
        entries.append({"path": path, "name": "model", "output": name, "precision": case.precision})
    manifest.write_text(json.dumps({"version": 1, "models": entries}))


def take_compiled(names: list[str], compiled: Path, bundle: Path) -> None:
    """Moves the compiled files into the bundle. Consecutive cases share equal weights files."""
    previous = None
    for name in names:
        (compiled / name / "libmodel.so").rename(bundle / name / "libmodel.so")
        weights = (compiled / name / "model.weights").rename(bundle / name / "model.weights")
        if previous and filecmp.cmp(previous, weights, shallow=False):
            weights.unlink()
            weights.hardlink_to(previous)
        previous = weights


def keep(archive: Path, destination: Path) -> str:
    """Moves an archive to its place unless it is too large, and returns its size as text."""
    if (size := archive.stat().st_size) > MAX_BYTES:
        sys.exit(f"error: {destination} has {size:,} bytes, and may have {MAX_BYTES:,}")
    shutil.move(archive, destination)
    return f"{size / 1e6:.1f} MB"


def pack_compiler(granary: Path, strip: Path, staging: Path) -> Path:
    """Packs the installation that `granary` belongs to, without its programs' symbols."""
    installed, prefix = granary.resolve().parents[1], staging / "granary"
    for part in "lib/granary", "libexec/granary", "share/granary":
        shutil.copytree(installed / part, prefix / part)
    (prefix / "bin").mkdir()
    shutil.copy(granary, prefix / "bin/granary")
    programs = [prefix / "bin/granary", *(prefix / "libexec/granary").iterdir()]
    subprocess.run([strip, *programs], check=True, capture_output=True)
    archive = staging / "compiler.tar.xz"
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 6}]
    with (
        lzma.open(archive, "wb", filters=filters) as file,
        tarfile.open(mode="w", fileobj=file) as tar,
    ):
        tar.add(prefix, "granary")
    return archive


def main() -> int:
    options = parse_arguments()
    makers = seeded_cases("check", CHECKED) | node_cases(options.node_cases)
    makers |= narrow_cases() | seeded_cases("time", TIMED) | whole_models(options)
    makers = choose(makers, options.patterns)

    options.bundle.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=options.bundle.parent) as temporary:
        staging = Path(temporary)
        bundle, manifest, compiled = staging / "bundle", staging / "all.json", staging / "compiled"
        bundle.mkdir()
        granary = find_granary(options)
        shutil.copy(options.runner or build_runner(), bundle / "gpu_check")
        shutil.copy(Path(__file__).with_name("pytorch_peer.py"), bundle)
        print(f"making {len(makers)} cases", file=sys.stderr)
        write_cases(makers, bundle, manifest)
        flags = ["--target", options.target, "--ptxas", options.ptxas]
        run_setup([granary, "batch", manifest, "-o", compiled, *flags])
        take_compiled(list(makers), compiled, bundle)

        archive = staging / "bundle.tar.gz"
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(bundle, "gpu_check")
        size = keep(archive, options.bundle)
        print(f"{options.bundle}: {len(makers)} cases for {options.target}, {size}")
        if options.compiler:
            size = keep(pack_compiler(granary, options.strip, staging), options.compiler)
            print(f"{options.compiler}: Granary, {size}")
    return 0


if __name__ == "__main__":
    exit_with(main)
