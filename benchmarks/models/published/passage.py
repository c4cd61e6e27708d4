"""Writes the tokens of some real prose: chapters of Python's reference manual, which pydoc holds.

Usage: python -m benchmarks.models.published.passage REPOSITORY FILE

REPOSITORY names the model on the hub whose tokenizer is used. FILE gets a JSON list.
"""

import json
import sys
from pathlib import Path
from pydoc_data.topics import topics

from .text import tokens

CHAPTERS = ("objects", "execmodel")


def main(repository: str, file: str) -> None:
    paragraphs = "\n\n".join(topics[chapter] for chapter in CHAPTERS).split("\n\n")
    text = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
    Path(file).write_text(json.dumps(tokens(repository, text)[0].tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
