"""Transcribes speech with Whisper's encoder and merged decoder.

Usage: transcribe.py FOLDER WAV_FILE, where `optimum-cli export onnx` wrote the folder. See `demo`.
"""

import sys
from pathlib import Path
from typing import Any

import granary
import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import GenerationConfig, WhisperProcessor

HERTZ = 16_000
WINDOW = 30 * HERTZ


def read_sound(path: Path) -> Any:
    """Returns one channel at Whisper's rate, with samples from -1 to 1."""
    hertz, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = np.interp(samples, [limits.min, limits.max], [-1, 1])
    return resample_poly(samples.mean(axis=1) if samples.ndim == 2 else samples, HERTZ, hertz)


def feed(context: granary.Context, tokens: list[int], encoded: NDArray[Any]) -> Any:
    """Appends the tokens to the cache, and returns the logits of the one to follow them."""
    # The first step computes the keys and values of the sound, and the context keeps them.
    has_cache = np.array([context.length > 0])
    (logits,) = context(np.array([tokens]), encoded, use_cache_branch=has_cache)
    return logits.ravel()


def decode(context: granary.Context, encoded: NDArray[Any], config: Any) -> list[int]:
    start = config.decoder_start_token_id
    context.reset()
    language = max(config.lang_to_id.values(), key=feed(context, [start], encoded).item)

    # The decoder takes several tokens at once only in its first step.
    context.reset()
    new = [start, language, config.task_to_id["transcribe"], config.no_timestamps_token_id]
    tokens: list[int] = []
    while context.length + len(new) <= config.max_length:
        logits = feed(context, new, encoded)
        logits[config.suppress_tokens] = -np.inf
        new = [int(logits.argmax())]
        if new == [config.eos_token_id]:
            break
        tokens += new
    return tokens


def main(folder: Path, recording: Path) -> None:
    sound = read_sound(recording)
    processor = WhisperProcessor.from_pretrained(folder)
    config = GenerationConfig.from_pretrained(folder)
    encoder = granary.compile(folder / "encoder_model.onnx")
    decoder = granary.compile(
        folder / "decoder_model_merged.onnx",
        state={"past_key_values.*": "present.*"},
        last_position=["logits"],
    )
    context = decoder.context()
    for start in range(0, len(sound), WINDOW):
        mel = processor(sound[start : start + WINDOW], sampling_rate=HERTZ, return_tensors="np")
        (encoded,) = encoder(mel.input_features)
        print(processor.decode(decode(context, encoded, config)).strip())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
