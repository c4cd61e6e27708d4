"""TVM, with the schedules that its MetaSchedule finds. As a program, this is the tuner.

Usage: python -m benchmarks.engines.meta_schedule MODEL RECORDS SECONDS THREADS

RECORDS is a folder. The passes are those of Relax's `static_shape_tuning_pipeline` with weights
packed ahead. That pipeline itself cannot be used, because it limits trials and not time.
"""

# Without TVM installed, mypy treats its classes and decorators as Any.
# mypy: allow-subclassing-any

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import tvm
from tvm import relax
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.support.popen_pool import PopenPoolExecutor, StatusKind

from . import Job
from .apache_tvm import export, host, imported, libraries, load

__all__ = ["libraries", "load", "prepare"]

# The defaults are meant for hours on many cores: they would not reach every task in minutes.
POPULATION, GENERATIONS = 32, 2
TRIAL_MS = 30
TRIAL_TIMEOUT_SECONDS = 10
MIN_TRIALS, MAX_TRIALS = 4, 64  # These bound a round, which tunes one task.
FIRST_PASS_TRIALS_PER_SECOND = 0.5

# Tuning imports every target's intrinsics, and CUDA's take most of a minute to parse.
sys.modules["tvm.s_tir.tensor_intrin.cuda"] = ModuleType("cuda")


def build_candidate(module: Any, target: Any) -> Any:
    packed = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    return ms.builder.local_builder.default_export(tvm.tirx.build(packed, target=target))


@derived_object
class Builder(ms.builder.PyBuilder):
    """Keeps its processes, where TVM's own starts new ones that import TVM for every round."""

    def __init__(self, processes: int, is_over: Callable[[], bool]) -> None:
        self.pool = PopenPoolExecutor(processes, timeout=30)
        self.is_over = is_over

    def build(self, inputs: list[Any]) -> list[Any]:
        if self.is_over():
            raise RuntimeError("the time is up")  # The scheduler has no other way to stop.
        candidates = [(each.mod, each.target) for each in inputs]
        return [
            ms.builder.BuilderResult(result.value, None)
            if result.status == StatusKind.COMPLETE
            else ms.builder.BuilderResult(None, repr(result.value))
            for result in self.pool.map_with_error_catching(
                lambda candidate: build_candidate(*candidate), candidates
            )
        ]


def fused(model: Path) -> Any:
    passes = [
        relax.transform.CanonicalizeBindings(),
        *relax.pipeline.library_dispatch_passes(host()),
        relax.get_pipeline("zero"),
        relax.transform.AttachAttrLayoutFreeBuffers(),
    ]
    with host():
        return tvm.transform.Sequential(passes)(imported(model))


def tune(model: Path, records: Path, seconds: int, threads: int) -> str:
    """Tunes for `seconds`, counted from when the tasks are known, and returns a summary."""
    os.environ["TVM_NUM_THREADS"] = str(threads)
    records.mkdir()
    target = host()
    tasks = ms.relax_integration.extract_tasks(fused(model), target)
    deadline = time.monotonic() + seconds
    search = ms.search_strategy.EvolutionarySearch(
        population_size=POPULATION,
        init_min_unmeasured=POPULATION // 2,
        genetic_num_iters=GENERATIONS,
    )
    contexts, weights = ms.relax_integration.extracted_tasks_to_tune_contexts(
        tasks, str(records), strategy=search
    )
    database = ms.database.JSONDatabase(work_dir=str(records))
    trials = int(seconds * FIRST_PASS_TRIALS_PER_SECOND / len(tasks))
    timing = ms.runner.EvaluatorConfig(number=1, min_repeat_ms=TRIAL_MS)

    def is_over() -> bool:
        # The database stays empty until every task has had a round.
        return len(database) > 0 and time.monotonic() > deadline

    try:
        ms.tune_tasks(
            tasks=contexts,
            task_weights=weights,
            work_dir=str(records),
            max_trials_global=2**30,
            num_trials_per_iter=min(max(trials, MIN_TRIALS), MAX_TRIALS),
            builder=Builder(os.cpu_count() or 1, is_over),
            runner=ms.runner.LocalRunner(TRIAL_TIMEOUT_SECONDS, timing),
            database=database,
            cost_model="xgb",
        )
    except RuntimeError:
        if not is_over():
            raise
    tuned = sum(
        database.query_tuning_record(each.mod, target, each.task_name) is not None
        for each in contexts
    )
    return f"{len(database)} trials; {tuned} of {len(tasks)} tasks have a schedule"


def prepare(job: Job) -> Callable[[], object]:
    def build() -> None:
        with host():
            passes = [
                relax.transform.MetaScheduleApplyDatabase(str(job.records)),
                relax.transform.SplitLayoutRewritePreproc(),
                relax.transform.FoldConstant(),
            ]
            module = tvm.transform.Sequential(passes)(fused(job.model))
        export(module, job)

    return build


if __name__ == "__main__":
    match sys.argv[1:]:
        case [model, records, seconds, threads]:
            print(tune(Path(model), Path(records), int(seconds), int(threads)))
        case _:
            sys.exit(__doc__)
