"""What the commands that test Granary share: their options, and the program and models to test."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .process import Command, CommandError

TOOLS = Path(__file__).parent.parent
MODELS = [
    "resnet18",
    "resnet18_legacy",
    "resnet50",
    "resnet101",
    "mobilenet_v2",
    "vit_b_16",
    "bert_base",
    "bert_base_legacy",
    "minilm",
    "minilm_trained",
    "distilgpt2",
    "llama_small",
    "lstm_tagger",
]
# The rest repeat an architecture.
MEASURED_MODELS = [name for name in MODELS if name != "resnet101" and "legacy" not in name]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_granary_option(parser: argparse.ArgumentParser) -> None:
    text = "an installed program, instead of building this checkout"
    parser.add_argument("--granary", metavar="PROGRAM", help=text)
    parser.add_argument("--work", type=Path, default=".", help="default: in the toolchain's cache")


def add_zoo_options(parser: argparse.ArgumentParser) -> None:
    text = "a folder of exported models; missing ones are added to it"
    parser.add_argument("--zoo", type=Path, help=text)


def add_measuring_options(parser: argparse.ArgumentParser) -> None:
    text = f"default: {' '.join(MEASURED_MODELS)}"
    parser.add_argument("models", nargs="*", default=MEASURED_MODELS, metavar="MODEL", help=text)
    add_granary_option(parser)
    add_zoo_options(parser)


def prepare(command: Command) -> None:
    """Standard output is kept for results."""
    subprocess.run(command, stdout=sys.stderr, check=True)


def find_granary(given: str | None, work: Path) -> Path:
    if not given:
        prepare([TOOLS / "install", work / "granary"])
        return work / "granary/bin/granary"
    if program := shutil.which(given):
        # A Path drops a leading "./", and what is left would be looked for on the PATH.
        return Path(program).absolute()
    raise CommandError(f"{given} is no program")


def fill_zoo(zoo: Path, models: list[str]) -> None:
    if missing := [name for name in models if not (zoo / name).exists()]:
        prepare([TOOLS / "zoo", zoo, *missing])


def set_up(arguments: argparse.Namespace) -> Path:
    """Acts on the measuring options, and returns the zoo."""
    work: Path = arguments.work
    zoo: Path = arguments.zoo or work / "zoo"
    work.mkdir(parents=True, exist_ok=True)
    fill_zoo(zoo, arguments.models)
    os.environ["GRANARY"] = str(find_granary(arguments.granary, work))
    return zoo


def exit_with(main: Callable[[], int]) -> None:
    """A failed command or file ends as one message."""
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError, CommandError) as failure:
        sys.exit(f"error: {failure}")
