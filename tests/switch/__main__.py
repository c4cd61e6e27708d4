"""Runs the tests of InferenceSession, replace_onnxruntime and verify, then ONNX's own test runner
through granary.backend, and then RapidOCR with the one line added.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.command import (
    add_granary_options,
    check_requirements,
    exit_with,
    find_granary,
    positive,
)
from benchmarks.harness.package import environment_with_package


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/checks/switch", description=__doc__)
    add_granary_options(parser)
    text = "take every Nth of ONNX's cases; by default all"
    parser.add_argument("--every", type=positive, default=1, metavar="N", help=text)
    options = parser.parse_args()
    granary = find_granary(options)
    commands = {
        "the session's tests": ["unittest", "tests.switch.session_test"],
        "ONNX's backend tests": ["tests.switch.backend_cases", str(options.every)],
        "RapidOCR": [
            "benchmarks.switch",
            "rapidocr",
            f"--granary={granary}",
            f"--work={options.work}",
        ],
    }
    with TemporaryDirectory() as folder:
        environment = environment_with_package(granary, Path(folder))
        environment["GRANARY_CACHE"] = f"{folder}/store"

        def passes(command: list[str]) -> bool:
            return subprocess.call([sys.executable, "-P", "-m", *command], env=environment) == 0

        return check_requirements({name: passes(command) for name, command in commands.items()})


if __name__ == "__main__":
    exit_with(main)
