"""Granary, whose context holds the cache as state."""

from typing import Any

import granary

from ...models.reference import Feed
from . import Decoder, DecodingJob

COMPILE_OPTIONS = ["--state=past_key_values.*=present.*", "--last-position=logits"]


class StatefulContext:
    def __init__(self, job: DecodingJob) -> None:
        self.context = granary.load(job.compiled, threads=job.threads, mmap=True).context()
        self.names = [port.name for port in self.context.inputs]

    def reset(self, capacity: int) -> None:
        self.context.reset()

    def truncate(self, length: int) -> None:
        self.context.truncate(length)

    def run(self, feed: Feed) -> Any:
        return self.context(*(feed[name] for name in self.names))[0]


def load(job: DecodingJob) -> Decoder:
    return StatefulContext(job)
