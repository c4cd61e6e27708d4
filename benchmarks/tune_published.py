"""Tunes published models with their shapes as exported, at the sizes of their data sets. Each gain
is measured as in `benchmarks/run tune`, and is set beside the one that `granary tune` printed. The
exit status is 1 if they are more than 2 points apart, or a model is slower or wrong.
"""

import argparse
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from .engines import Job
from .harness.command import check_requirements, exit_with, find_granary
from .harness.markdown import Row, print_table
from .harness.process import CommandError
from .models.data_set import read_tensors
from .models.published import RECIPES, make_case, parse_with_models
from .models.published.verdict import judge
from .published import symbolic_extents
from .tune import Comparison, Result, add_tuning_options, estimate, mean_of, mean_row, model_row

MODELS = ["minilm", "t5_encoder", "whisper_encoder", "dinov2", "resnet50", "ssdlite", "magika"]
MODELS += ["ppocr_detector", "ppocr_recogniser", "ppocr_classifier"]
MAX_MISPREDICTION = 0.02


class PublishedComparison(Comparison):
    def tuning_flags(self) -> list[str]:
        model = onnx.load(self.model, load_external_data=False)
        extents = sorted(symbolic_extents(model, self.case / "test_data_set_0"))
        size = ",".join(f"{name}={extent}" for name, extent in extents)
        return [f"--at={size}"] if size else []

    def check(self, job: Job, first_answer: dict[str, float]) -> None:
        assert job.results
        outputs = read_tensors(job.results, "output")
        verdict = judge(RECIPES[job.case.name].rule, outputs, [job.case / "test_data_set_0"])
        if verdict.word == "FAILED":
            raise CommandError(f"its outputs are wrong: {verdict.reason}")


def printed_ratio(result: Result) -> float | None:
    """Returns the tuned latency over the untuned one, if the tuner printed its gain."""
    tuning = result.tunings.get("granary")
    found = tuning and re.search(r"([\d.]+)x as fast", tuning.summary)
    return 1 / float(found[1]) if found else None


def is_as_printed(result: Result) -> bool:
    printed = printed_ratio(result)
    return (
        printed is not None and abs(printed - estimate(result.ratios).median) <= MAX_MISPREDICTION
    )


def row_of(name: str, result: Result) -> Row:
    printed = printed_ratio(result)
    row = model_row(name, result)
    if not result.ratios:
        return row
    earlier = [f"{estimate(result.over_earlier).median:.3f}"] if result.over_earlier else []
    return [*row[:4], f"{printed:.3f}" if printed else "", *earlier, *row[4:]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run tune_published", description=__doc__)
    add_tuning_options(parser)
    text = (
        "another `granary`, whose untuned builds are timed too, to see what the rules have learnt"
    )
    parser.add_argument("--earlier", type=Path, metavar="PROGRAM", help=text)
    arguments = parse_with_models(parser, MODELS)
    cases = {name: make_case(arguments.work, name) for name in arguments.models}
    os.environ["GRANARY"] = str(find_granary(arguments))

    results: dict[str, Result] = {}
    for name, case in cases.items():
        with TemporaryDirectory(dir=arguments.work) as scratch:
            comparison = PublishedComparison(case, case / "model.onnx", arguments, Path(scratch))
            results[name] = result = comparison.measure()
        print(
            "measured", *row_of(name, result), *result.failures.values(), sep="  ", file=sys.stderr
        )

    header = ["Model", "Untuned, ms", "Tuned, ms", "Tuned over untuned (95%)", "As printed"]
    mean = mean_row(results.values())
    if arguments.earlier:
        header.append("Over the earlier rules")
        mean = [*mean, "", mean_of(result.over_earlier for result in results.values())]
    header += ["Kernels improved", "Seconds used"]
    print_table(header, [*map(row_of, results, results.values()), mean])
    measured = [result for result in results.values() if result.ratios]
    requirements = {
        "every model is tuned, and is right": len(measured) == len(results),
        "no model is slower": all(estimate(each.ratios).median <= 1 for each in measured),
        "each printed gain is within 2 points of the measured one": all(
            map(is_as_printed, measured)
        ),
    }
    return check_requirements(requirements)


if __name__ == "__main__":
    exit_with(main)
