"""Measures the tuner itself: how near it comes to the rule's schedule without
knowing it, how well the trees rank kernels that they have not seen, and how many trials the search
takes to match random search.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from scipy.stats import spearmanr

from .process import run
from .program import add_granary_option, add_zoo_options, exit_with, set_up
from .table import number, table

SEEDS = 5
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
            f"""<ir_version: 8, opset_import: ["" : 18]>
            layer (float{list(self.input)} x) => (float[{rank}] y) {{ {self.node} }}"""
        )
        ones = np.ones(self.weights, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(ones, "w"))
        onnx.save(model, path)
        return path


def matmul(rows: int, depth: int, columns: int) -> Layer:
    return Layer("y = MatMul(x, w)", (rows, depth), (depth, columns))


def convolution(side: int, weights: tuple[int, int, int], stride: int, groups: int = 1) -> Layer:
    """The weights are outputs, inputs and the window's side."""
    outputs, inputs, window = weights
    slide = f"strides = {[stride] * 2}, pads = {[window // 2] * 4}, group = {groups}"
    # The transposes cancel the importer's, which leaves one kernel.
    node = f"""image = Transpose <perm = [0, 3, 1, 2]> (x)  sums = Conv <{slide}> (image, w)
               result = Relu(sums)  y = Transpose <perm = [0, 2, 3, 1]> (result)"""
    return Layer(node, (1, side, side, inputs * groups), (outputs, inputs, window, window))


LAYERS = {
    "Matmul": matmul(128, 384, 1536),
    "Convolution": convolution(28, (256, 128, 3), stride=2),
    "Depthwise": convolution(40, (240, 1, 3), stride=1, groups=240),
}


class Tuner:
    def __init__(self, granary: Path, scratch: Path) -> None:
        self.granary, self.scratch = granary, scratch

    def search(self, model: Path, *flags: str | Path, records: str = "") -> list[Trial]:
        log, file = self.scratch / "log", self.scratch / "records"
        log.unlink(missing_ok=True)
        file.write_text(records)
        run([self.granary, "tune", model, "--records", file, "--log", log, "--no-cache", *flags])
        return list(map(json.loads, log.read_text().splitlines()))

    def measure_again(self, model: Path, trial: Trial) -> float:
        """The best of many noisy speeds is too good. A search tries its kernel's record first."""
        heading, record = (self.scratch / "records").read_text().splitlines()
        choices = ",".join(f"{name}={value}" for name, value in trial["choices"].items())
        records = f'{heading}\n{" ".join(record.split()[:4])} {choices} ""'
        flags = "--again", "--search=random", "--trials=1"
        return median(speeds(self.search(model, *flags, records=records))[0] for _ in range(9))

    def scores(self, training: list[Trial], kernels: list[list[Trial]]) -> list[list[float]]:
        requests: list[dict[str, Any]] = [{"op": "update", "candidates": training}]
        requests += [{"op": "predict", "features": [t["features"] for t in k]} for k in kernels]
        trees = self.granary.resolve().parent.parent / "libexec/granary/granary-trees"
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        answers = subprocess.run(trees, input=lines, text=True, capture_output=True, check=True)
        return [json.loads(line)["scores"] for line in answers.stdout.splitlines()[1:]]


def speeds(trials: list[Trial]) -> list[float]:
    return [trial["speed"] for trial in trials]


def from_scratch(tuner: Tuner, layers: dict[str, Path]) -> str:
    rows = []
    for name, model in layers.items():
        trials = tuner.search(model, "--search=from-scratch", "--seconds=60")
        best = max(trials, key=lambda trial: trial["speed"])
        rows.append([name, str(len(trials)), number(tuner.measure_again(model, best))])
    return table("From scratch, in a minute", ["Kernel", "Trials", "Speed over the rule's"], rows)


def correlations(tuner: Tuner, kernels: list[list[Trial]]) -> Iterator[float]:
    for fold in range(FOLDS):
        unseen = kernels[fold::FOLDS]
        training = [t for i, trials in enumerate(kernels) if i % FOLDS != fold for t in trials]
        for trials, scores in zip(unseen, tuner.scores(training, unseen), strict=True):
            yield spearmanr(scores, speeds(trials)).statistic


def ranking(tuner: Tuner, models: list[Path], saved: Path) -> str:
    """Also trains the cost model in `saved`."""
    flags = "--search=random", f"--trials={RANKED_TRIALS}", "--seconds=3000"
    found: dict[str, list[Trial]] = {}
    for trial in tuner.search(models[0], *models[1:], *flags, "--cost-model-file", saved):
        found.setdefault(trial["kernel"], []).append(trial)
    kernels = [found[key] for key in sorted(found) if len(found[key]) == RANKED_TRIALS]
    each = list(correlations(tuner, kernels))
    cells = [str(len(each)), *map(number, (mean(each), median(each), min(each)))]
    return table("Rank correlation", ["Unseen kernels", "Mean", "Median", "Least"], [cells])


def trials_to_reach(goal: float, trials: list[Trial]) -> float:
    return next((i + 1 for i, speed in enumerate(speeds(trials)) if speed >= goal), math.inf)


def against_random(tuner: Tuner, layers: dict[str, Path], saved: Path) -> str:
    rows = []
    for name, model in layers.items():
        untrained, trained = [], []
        for seed in (f"--seed={each}" for each in range(SEEDS)):
            random = tuner.search(model, seed, "--search=random", f"--trials={RANDOM_TRIALS}")
            goal = max(speeds(random))
            flags = seed, "--search=from-scratch", f"--trials={GUIDED_TRIALS}"
            untrained.append(trials_to_reach(goal, tuner.search(model, *flags)))
            copy = shutil.copyfile(saved, saved.with_suffix(".copy"))
            trials = tuner.search(model, *flags, "--cost-model-file", copy)
            trained.append(trials_to_reach(goal, trials))
        cells = (f"{median(each)} ({', '.join(map(str, each))})" for each in (untrained, trained))
        rows.append([name, *(cell.replace("inf", f">{GUIDED_TRIALS}") for cell in cells)])
    title = f"Trials to match the best of {RANDOM_TRIALS} random ones: the median, and each seed"
    return table(title, ["Kernel", "Untrained", "With the saved cost model"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench_search", description=__doc__)
    add_granary_option(parser)
    add_zoo_options(parser)
    parser.set_defaults(models=RANKED_MODELS)
    arguments = parser.parse_args()
    zoo = set_up(arguments)
    with TemporaryDirectory(dir=arguments.work) as folder:
        scratch = Path(folder)
        tuner, saved = Tuner(Path(os.environ["GRANARY"]), scratch), scratch / "trees.json"
        layers = {name: layer.write(scratch / f"{name}.onnx") for name, layer in LAYERS.items()}
        print(from_scratch(tuner, layers), flush=True)
        print(
            ranking(tuner, [zoo / name / "model.onnx" for name in RANKED_MODELS], saved), flush=True
        )
        print(against_random(tuner, layers, saved))
    return 0


if __name__ == "__main__":
    exit_with(main)
