"""Runs one engine on one decoder, in a process of its own.

Usage: python -m benchmarks.engines.decoding.worker ENGINE JOB

JOB is a file that holds a pickled `DecodingJob`. The worker answers once when it has loaded the
model. Each line that it then reads is a JSON list: a method of `Generation`, and its arguments.
"""

import importlib
import json
import pickle
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...models.reference import Feed
from ..worker import claim_standard_output, time_ms
from . import Decoder, DecodingJob


class Generation:
    """One sequence of tokens in a decoder's cache."""

    def __init__(self, decoder: Decoder, encoder_outputs: Feed) -> None:
        self.decoder, self.encoder_outputs = decoder, encoder_outputs
        self.length = 0
        self.logits: Any = None

    def start(self, ids: list[int], room: int) -> dict[str, Any]:
        """Fills a new cache that has room for more tokens, and answers with the last logits."""
        self._reset(len(ids) + room)
        self.logits = self._append(ids).copy()
        return {"logits": self.logits.tolist()}

    def generate(self, count: int) -> dict[str, Any]:
        """Continues greedily from what `start` left, and leaves the cache as it was."""
        past, tokens = self.length, [int(self.logits.argmax())]
        for _ in range(count):
            tokens.append(int(self._append(tokens[-1:]).argmax()))
        self._truncate(past)
        return {"tokens": tokens}

    def time_prompt(self, ids: list[int]) -> dict[str, Any]:
        self._reset(len(ids))
        return {"ms": time_ms(lambda: self._append(ids))}

    def time_steps(self, ids: list[int]) -> dict[str, Any]:
        """Appends one token at a time, and leaves the cache as it was."""
        past = self.length
        # The process was suspended, so one step wakes its threads. llama-bench takes one too.
        self._append(ids[:1])
        self._truncate(past)
        total_ms = sum(time_ms(partial(self._append, [token])) for token in ids)
        self._truncate(past)
        return {"ms": total_ms}

    def perplexity(self, ids: list[int]) -> dict[str, Any]:
        """Predicts each token after the first, one step at a time."""
        self._reset(len(ids))
        losses = []
        for token, following in pairwise(ids):
            logits = self._append([token]).astype(np.float64)
            logits -= logits.max()
            losses.append(np.log(np.exp(logits).sum()) - logits[following])
        return {"perplexity": float(np.exp(np.mean(losses)))}

    def _reset(self, capacity: int) -> None:
        self.decoder.reset(capacity)
        self.length = 0

    def _truncate(self, length: int) -> None:
        self.decoder.truncate(length)
        self.length = length

    def _append(self, ids: list[int]) -> Any:
        past, self.length = self.length, self.length + len(ids)
        feed = {
            "input_ids": np.array([ids], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(past, self.length)[None],
            "use_cache_branch": np.array([past > 0]),
        }
        return self.decoder.run(feed | self.encoder_outputs)[0, -1]


def main(engine: str, job_file: str) -> None:
    answers = claim_standard_output()
    job: DecodingJob = pickle.loads(Path(job_file).read_bytes())
    decoder = importlib.import_module(f"{__package__}.{engine}").load(job)
    generation = Generation(decoder, job.encoder_outputs)
    print("{}", file=answers, flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(generation, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
