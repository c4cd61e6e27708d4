"""Compiles seeded random graphs and compares three runs of each with ONNX Runtime's. A graph that
fails, or is refused, is cut down to its first value that fails, and kept in WORK/failed/SEED for
`granary verify`. The exit status is 1 if there is one.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.program import add_granary_option, exit_with, find_granary, positive

from .generate import grow, write_case

BATCH = 50  # Cases that share one start of Granary and its task processes.
SECONDS_PER_CASE = 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/fuzz_graphs", description=__doc__)
    add = parser.add_argument
    add("--count", type=positive, default=5000, help="how many graphs; default: 5000")
    add("--seed", type=positive, default=1, help="that of the first graph; default: 1")
    add("--target", default="native", help="one that this machine can run; default: native")
    add_granary_option(parser)
    return parser.parse_args()


class Fuzzer:
    def __init__(self, granary: Path, target: str, scratch: Path, kept: Path) -> None:
        self.command = [str(granary), "verify", f"--target={target}", f"--cache={scratch}/cache"]
        self.cases = scratch / "cases"
        self.kept = kept

    def run_batch(self, seeds: range) -> tuple[int, int]:
        """Returns how many graphs ONNX Runtime took, and how many of those failed."""
        shutil.rmtree(self.cases, ignore_errors=True)
        folders = {seed: self.cases / str(seed) for seed in seeds}
        folders = {seed: path for seed, path in folders.items() if write_case(path, *grow(seed))}
        if not folders:
            return 0, 0
        output, _ = self._verify(list(folders.values()))
        # A crash leaves the cases after it unrun, so each that did not pass runs again alone.
        doubtful = [seed for seed, path in folders.items() if f"{path}: ok" not in output]
        failed = [seed for seed in doubtful if self._verify([folders[seed]])[1]]
        for seed in failed:
            self._keep_smallest(seed)
        if doubtful and not failed:
            sys.exit(f"error: seed {doubtful[0]} passes alone, but not after those from {seeds[0]}")
        return len(folders), len(failed)

    def _verify(self, folders: list[Path]) -> tuple[str, str | None]:
        """Standard output, and the failure if there was one."""
        limit = SECONDS_PER_CASE * (1 + len(folders) // 5)
        try:
            ended = subprocess.run(
                [*self.command, *folders],
                capture_output=True,
                text=True,
                timeout=limit,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return "", f"no end after {limit} s"
        failure = f"{ended.stderr.strip()} (status {ended.returncode})"
        return ended.stdout, failure if ended.returncode else None

    def _keep_smallest(self, seed: int) -> None:
        graph, outputs = grow(seed)
        folder = self.kept / str(seed)
        for wanted in [*([value] for value in graph.values), outputs]:
            shutil.rmtree(folder, ignore_errors=True)
            if write_case(folder, graph, wanted) and (failure := self._verify([folder])[1]):
                print(f"seed {seed}: {failure}", flush=True)
                return
        print(f"seed {seed}: {folder} fails only in some runs", flush=True)


def main() -> int:
    arguments = parse_arguments()
    work: Path = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    granary = find_granary(arguments.granary, work)
    compared = failed = 0
    seed: int = arguments.seed
    with TemporaryDirectory(dir=work) as scratch:
        fuzzer = Fuzzer(granary, arguments.target, Path(scratch), work / "failed")
        while compared < arguments.count:
            seeds = range(seed, seed + min(BATCH, arguments.count - compared))
            taken, wrong = fuzzer.run_batch(seeds)
            compared, failed, seed = compared + taken, failed + wrong, seeds.stop
            print(f"{compared} of {arguments.count}, {failed} failed", file=sys.stderr)
    print(
        f"{compared - failed} of {compared} graphs agree, from seeds {arguments.seed} to {seed - 1}"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
