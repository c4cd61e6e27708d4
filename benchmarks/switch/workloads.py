"""A user's program for each library. Only `main` knows of Granary, and adds its one line.

A workload loads its models, and returns a function that does the work. Each imports its library
itself, since that must come after the line.
"""

import os
import pickle
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], list[Any]]

RUNS = 5
TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "A granary stores the harvest until it is needed.",
    "Nothing that was compiled yesterday is compiled again today.",
    "Seven ships sailed north before the winter came.",
]


def exported(folder: Path, load: Callable[[], Any]) -> str:
    """Returns a folder with the model in ONNX. The first run, on ONNX Runtime, fills it."""
    if not folder.exists():
        load().save_pretrained(str(partial := folder.with_suffix(".partial")))
        partial.rename(folder)
    return str(folder)


def sentence_transformers(models: Path) -> Work:
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    folder = exported(models / "minilm", lambda: SentenceTransformer(name, backend="onnx"))
    model = SentenceTransformer(folder, backend="onnx")
    sentences = [" ".join(TEXTS[: 1 + count % len(TEXTS)]) + f" {count}" for count in range(128)]
    return lambda: [model.encode(sentences)]


def optimum(models: Path) -> Work:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = exported(
        models / "smollm2", lambda: ORTModelForCausalLM.from_pretrained(name, export=True)
    )
    model = ORTModelForCausalLM.from_pretrained(folder)
    prompt = AutoTokenizer.from_pretrained(name)(" ".join(TEXTS), return_tensors="pt")
    return lambda: [
        model.generate(**prompt, min_new_tokens=48, max_new_tokens=48, do_sample=False).numpy()
    ]


def rapidocr(_models: Path) -> Work:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})
    page = Image.new("RGB", (960, 640), "white")
    for line, text in enumerate(2 * TEXTS):
        ImageDraw.Draw(page).text((20, 30 + 72 * line), text, "black", ImageFont.load_default(28))

    def read() -> list[Any]:
        found = engine(np.array(page))
        return [np.array(found.txts), found.boxes, np.array(found.scores)]

    return read


def piper(_models: Path) -> Work:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", x) for x in (file, f"{file}.json"))
    )
    # The two engines draw different random numbers, so the noise is turned off.
    noiseless = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [each.audio_float_array for each in voice.synthesize(" ".join(TEXTS), noiseless)]


WORKLOADS = {each.__name__: each for each in (sentence_transformers, optimum, rapidocr, piper)}


def turn_optimisations_off() -> None:
    import onnxruntime

    start = onnxruntime.InferenceSession.__init__

    def start_plainly(self: Any, model: Any, sess_options: Any = None, **rest: Any) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        start(self, model, options, **rest)

    onnxruntime.InferenceSession.__init__ = start_plainly


def main() -> None:
    name, engine, models, results = sys.argv[1:]
    start = time.perf_counter()
    if engine == "granary":
        import granary

        granary.replace_onnxruntime()
        warnings.filterwarnings("error", ".* stays on ONNX Runtime")
    elif engine == "unoptimised":
        turn_optimisations_off()
    work = WORKLOADS[name](Path(models))
    outputs = work()
    first_seconds = time.perf_counter() - start
    times = []
    for _ in range(1 if engine == "unoptimised" else RUNS):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    # Only a model's library is mapped from a file in memory.
    is_loaded = "/memfd:lib" in Path(f"/proc/{os.getpid()}/maps").read_text()
    assert is_loaded == (engine == "granary"), f"the library did not run on {engine}"
    Path(results).write_bytes(pickle.dumps((outputs, first_seconds, statistics.median(times))))


if __name__ == "__main__":
    main()
