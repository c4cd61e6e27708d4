"""The command line that benchmarks and checks share, and the build of Granary that they test."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from .process import Command, CommandError

ROOT = Path(__file__).parents[2]
# tools/toolchain/prefix installs each set of packages, and so this Python, in one cache folder.
TOOLCHAIN_CACHE = Path(sys.prefix).parent


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_granary_options(parser: argparse.ArgumentParser, work_folder: str = "benchmark") -> None:
    """Adds --granary and --work, which `find_granary` reads."""
    text = "an installed program, instead of building this checkout"
    parser.add_argument("--granary", metavar="PROGRAM", help=text)
    work = TOOLCHAIN_CACHE / work_folder
    parser.add_argument("--work", type=Path, default=work, help="default: in the toolchain's cache")


def find_granary(arguments: argparse.Namespace) -> Path:
    """Creates the work folder, and returns the program to test.

    Without --granary, this checkout is built and installed in the work folder.
    """
    work: Path = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    if not arguments.granary:
        run_setup([ROOT / "tools/install", work / "granary"])
        return work / "granary/bin/granary"
    if program := shutil.which(arguments.granary):
        # A Path drops a leading "./", and what is left would be looked for on the PATH.
        return Path(program).absolute()
    raise CommandError(f"{arguments.granary} is no program")


def processor_facts() -> dict[str, str]:
    """Returns what Linux says about the first processor, such as its "model name" and "flags"."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return {key.strip(): value.strip() for key, _, value in (each.partition(":") for each in lines)}


def processor_name() -> str:
    """Returns the brand with the family and model, since a virtual machine's brand may be vague."""
    facts = processor_facts()
    if "cpu family" not in facts:
        return facts.get("model name", "Unknown")
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def run_setup(command: Command, folder: Path | None = None) -> None:
    """Runs a command with its output on standard error, since standard output is for results."""
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)


@cache
def bazel_build(*labels: str) -> Path:
    """Builds targets of this checkout once, and returns the folder that holds the outputs."""
    run_setup([ROOT / "tools/bazel", "build", *labels], ROOT)
    return ROOT / "bazel-bin"


def check_requirements(requirements: Mapping[str, bool]) -> int:
    """Says on standard error whether each requirement holds, and returns the exit status."""
    for text, holds in requirements.items():
        print(f"{'ok' if holds else 'FAILED'}: {text}", file=sys.stderr)
    return 0 if all(requirements.values()) else 1


def exit_with(main: Callable[[], int]) -> None:
    """Exits with the status that `main` returns, or with one message if a command or file fails."""
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError, CommandError) as failure:
        sys.exit(f"error: {failure}")
