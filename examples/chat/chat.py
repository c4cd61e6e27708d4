"""Chats with SmolLM2-135M-Instruct: each line of standard input is a turn.

Usage: chat.py FOLDER, which holds model.onnx and tokenizer.json. `demo --python` makes one.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import granary
import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MAX_POSITIONS = 8192
MAX_REPLY = 256
END_OF_TURN = 2

# Each turn begins by closing the text before it.
SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM."
TURN = "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def feed(context: granary.Context, tokens: list[int]) -> int:
    """Appends the tokens to the cache, and returns the likeliest one to follow them."""
    # The mask covers the cached tokens as well as the new ones.
    mask = np.ones((1, context.length + len(tokens)), np.int64)
    (logits,) = context(input_ids=np.array([tokens]), attention_mask=mask)
    return int(logits.argmax())


def reply(context: granary.Context, turn: list[int]) -> Iterator[int]:
    token = feed(context, turn)
    for _ in range(MAX_REPLY):
        if token == END_OF_TURN:
            return
        yield token
        token = feed(context, [token])


def ask() -> str:
    print("> ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def main(folder: Path) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model = granary.compile(
        folder / "model.onnx", state={"past_key_values.*": "present.*"}, last_position=["logits"]
    )
    # The context holds the key-value cache, so a call gets only the tokens that are new.
    context = model.context()
    feed(context, tokenizer.encode(SYSTEM).ids)
    system_length = context.length

    while line := ask():
        turn = tokenizer.encode(TURN.format(line.rstrip("\r\n"))).ids
        # When the cache is full, forget all but the system prompt.
        if context.length + len(turn) + MAX_REPLY > MAX_POSITIONS:
            context.truncate(system_length)
        stream = DecodeStream(skip_special_tokens=True)
        for token in reply(context, turn):
            print(stream.step(tokenizer, token) or "", end="", flush=True)
        print()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
