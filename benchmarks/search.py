"""Measures the tuner itself: how near it comes to the default schedule without being given it, how
well its cost model ranks kernels that it has not seen, and how many trials the guided search takes
to match random search.
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from scipy.stats import spearmanr

from .harness.command import add_granary_options, exit_with, find_granary
from .harness.markdown import Row, print_table
from .harness.process import run
from .models.catalog import add_zoo_option, fill_zoo
from .models.synthetic import HEADER

SEEDS = 5  # The table gives this number in words.
RANDOM_TRIALS = 192
GUIDED_TRIALS = 96
RANKED_MODELS = ["resnet50", "mobilenet_v2", "bert_base"]
RANKED_TRIALS = 48
FOLDS = 4

Trial = dict[str, Any]  # A line of the tuner's log.


@dataclass(frozen=True)
class Layer:
    node: str
    input: tuple[int, ...]
    weights: tuple[int, ...]

    def write(self, path: Path) -> Path:
        rank = ", ".join("?" * len(self.input))
        model = onnx.parser.parse_model(
            f"""{HEADER}
            layer (float{list(self.input)} x) => (float[{rank}] y) {{ {self.node} }}"""
        )
        ones = np.ones(self.weights, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(ones, "w"))
        onnx.save(model, path)
        return path


def matmul(rows: int, depth: int, columns: int) -> Layer:
    return Layer("y = MatMul(x, w)", (rows, depth), (depth, columns))


def convolution(side: int, weights: tuple[int, int, int], stride: int, groups: int = 1) -> Layer:
    """`weights` gives the output channels, the input channels of a group, and the filter's side."""
    outputs, inputs, window = weights
    attributes = f"strides = {[stride] * 2}, pads = {[window // 2] * 4}, group = {groups}"
    # The transposes cancel the importer's, which leaves one kernel.
    node = f"""image = Transpose <perm = [0, 3, 1, 2]> (x)  sums = Conv <{attributes}> (image, w)
               result = Relu(sums)  y = Transpose <perm = [0, 2, 3, 1]> (result)"""
    return Layer(node, (1, side, side, inputs * groups), (outputs, inputs, window, window))


LAYERS = {
    "Product": matmul(128, 384, 1536),
    "Convolution": convolution(28, (256, 128, 3), stride=2),
    "Depthwise": convolution(40, (240, 1, 3), stride=1, groups=240),
}


class Tuner:
    def __init__(self, granary: Path, scratch: Path) -> None:
        self.granary, self.scratch = granary, scratch

    def search(self, model: Path, *flags: str | Path, records: str = "") -> list[Trial]:
        """Runs `granary tune`, starting from the text of a records file, and returns its log."""
        log, file = self.scratch / "log", self.scratch / "records"
        log.unlink(missing_ok=True)
        file.write_text(records)
        run([self.granary, "tune", model, "--records", file, "--log", log, "--no-cache", *flags])
        return list(map(json.loads, log.read_text().splitlines()))

    def measure_again(self, model: Path, trial: Trial) -> float:
        """Returns a trial's speed from new measurements, since the best of many is biased upward.

        The trial is written as the kernel's record, which a search measures first.
        """
        heading, record = (self.scratch / "records").read_text().splitlines()
        choices = ",".join(f"{name}={value}" for name, value in trial["choices"].items())
        records = f'{heading}\n{" ".join(record.split()[:4])} {choices} ""'
        flags = "--again", "--search=random", "--trials=1"
        return median(speeds(self.search(model, *flags, records=records))[0] for _ in range(9))

    def scores(self, training: list[Trial], kernels: list[list[Trial]]) -> list[list[float]]:
        """Trains a new cost model, and returns its score for each trial of each kernel."""
        requests: list[dict[str, Any]] = [{"op": "update", "candidates": training}]
        requests += [{"op": "predict", "features": [t["features"] for t in k]} for k in kernels]
        trees = self.granary.resolve().parent.parent / "libexec/granary/granary-trees"
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        answers = subprocess.run(trees, input=lines, text=True, capture_output=True, check=True)
        return [json.loads(line)["scores"] for line in answers.stdout.splitlines()[1:]]


def speeds(trials: list[Trial]) -> list[float]:
    return [trial["speed"] for trial in trials]


def speed_from_scratch(tuner: Tuner, model: Path) -> float:
    """Returns the speed, over the default schedule's, that a minute's search reaches without it."""
    trials = tuner.search(model, "--search=from-scratch", "--seconds=60")
    return tuner.measure_again(model, max(trials, key=lambda trial: trial["speed"]))


def correlations(tuner: Tuner, kernels: list[list[Trial]]) -> Iterator[float]:
    """Cross-validates the cost model, and yields its rank correlation on each held-out kernel."""
    for fold in range(FOLDS):
        unseen = kernels[fold::FOLDS]
        training = [t for i, trials in enumerate(kernels) if i % FOLDS != fold for t in trials]
        for trials, scores in zip(unseen, tuner.scores(training, unseen), strict=True):
            yield spearmanr(scores, speeds(trials)).statistic


def rank_correlations(tuner: Tuner, models: list[Path], saved: Path) -> list[float]:
    """Returns a correlation for each kernel of the models, and trains the cost model in `saved`."""
    flags = "--search=random", f"--trials={RANKED_TRIALS}", "--seconds=3000"
    found: dict[str, list[Trial]] = {}
    for trial in tuner.search(models[0], *models[1:], *flags, "--cost-model-file", saved):
        found.setdefault(trial["kernel"], []).append(trial)
    kernels = [found[key] for key in sorted(found) if len(found[key]) == RANKED_TRIALS]
    return list(correlations(tuner, kernels))


def trials_to_reach(goal: float, trials: list[Trial]) -> float:
    return next((i + 1 for i, speed in enumerate(speeds(trials)) if speed >= goal), math.inf)


def trials_to_match_random(tuner: Tuner, model: Path, saved: Path) -> tuple[float, float]:
    """Returns the median over seeds, with an untrained cost model and with the one in `saved`."""
    untrained, trained = [], []
    for seed in (f"--seed={each}" for each in range(SEEDS)):
        random = tuner.search(model, seed, "--search=random", f"--trials={RANDOM_TRIALS}")
        goal = max(speeds(random))
        flags = seed, "--search=from-scratch", f"--trials={GUIDED_TRIALS}"
        untrained.append(trials_to_reach(goal, tuner.search(model, *flags)))
        copy = shutil.copyfile(saved, saved.with_suffix(".copy"))
        trials = tuner.search(model, *flags, "--cost-model-file", copy)
        trained.append(trials_to_reach(goal, trials))
    print(f"{model.stem}, by seed: untrained {untrained}, trained {trained}", file=sys.stderr)
    return median(untrained), median(trained)


def print_results(
    speedups: list[float], trials: list[tuple[float, float]], ranks: list[float]
) -> None:
    """`speedups` and `trials` have an entry for each of LAYERS."""
    untrained, trained = (
        [f">{GUIDED_TRIALS}" if math.isinf(count) else f"{count:.0f}" for count in counts]
        for counts in zip(*trials, strict=True)
    )
    speed = "Speed over the rule's, after a minute without the rule's schedule"
    matching = f"Trials to match the best of {RANDOM_TRIALS} random ones: the median of five seeds"
    rows: list[Row] = [
        [speed, *(f"{each:.2f}" for each in speedups)],
        [matching, *untrained],
        ["The same, with a cost model saved from other networks", *trained],
    ]
    print_table(["Figure", *LAYERS], rows)
    *others, last = (f"`{name}`" for name in RANKED_MODELS)
    print(
        f"On {len(ranks)} kernels of {', '.join(others)} and {last}, with {RANKED_TRIALS} random "
        f"candidates each, the cost model's rank correlation is {mean(ranks):.3f} on the mean, "
        f"{median(ranks):.3f} at the median and {min(ranks):.3f} at the least."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run search", description=__doc__)
    add_granary_options(parser)
    add_zoo_option(parser)
    arguments = parser.parse_args()
    zoo = fill_zoo(arguments, RANKED_MODELS)
    granary = find_granary(arguments)
    with TemporaryDirectory(dir=arguments.work) as folder:
        scratch = Path(folder)
        tuner, saved = Tuner(granary, scratch), scratch / "trees.json"
        layers = [layer.write(scratch / f"{name}.onnx") for name, layer in LAYERS.items()]
        speedups = [speed_from_scratch(tuner, layer) for layer in layers]
        networks = [zoo / name / "model.onnx" for name in RANKED_MODELS]
        ranks = rank_correlations(tuner, networks, saved)
        trials = [trials_to_match_random(tuner, layer, saved) for layer in layers]
    print_results(speedups, trials, ranks)
    return 0


if __name__ == "__main__":
    exit_with(main)
