"""Speech synthesis and recognition. The models that take sound get Piper's output."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..reference import Feed
from .recipe import WIDE_TOLERANCE, Float32, IllConditioned, LowPrecision, Recipe
from .rewrites import quantised_dynamically
from .sources import from_hub, from_optimum, from_package, infer
from .text import steps_after_encoder

WHISPER = "openai/whisper-tiny"
WAV2VEC2 = "facebook/wav2vec2-base-960h"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."
PIPER_HERTZ = 22_050
HERTZ = 16_000


def piper(suffix: str = ".onnx") -> Path:
    return from_hub(
        "rhasspy/piper-voices", f"en/en_US/ljspeech/medium/en_US-ljspeech-medium{suffix}"
    )


def piper_feed() -> Feed:
    table = json.loads(piper(".onnx.json").read_bytes())["phoneme_id_map"]
    ids = np.array([[table[mark][0] for mark in "_".join(f"^{PHONEMES}$")]], np.int64)
    noiseless = np.array([0, 1, 0], np.float32)  # So that the output is deterministic.
    return {"input": ids, "input_lengths": np.array([ids.size]), "scales": noiseless}


def kokoro(file: str, *, is_float32: bool) -> Recipe:
    """Its outputs cannot be compared, because rounding decides the signs of its phases."""

    def feeds() -> list[Feed]:
        table = json.loads(from_hub(KOKORO, "tokenizer.json").read_bytes())["model"]["vocab"]
        ids = np.array([[table[mark] for mark in f"${PHONEMES[:22]}.$"]], np.int64)
        voice = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
        return [{"input_ids": ids, "style": voice, "speed": np.ones(1, np.float32)}]

    return Recipe(lambda: from_hub(KOKORO, file), feeds, IllConditioned(is_float32))


def sound() -> Any:
    from scipy.signal import resample_poly

    spoken = infer(piper(), piper_feed())["output"].ravel()
    return resample_poly(spoken, HERTZ, PIPER_HERTZ).astype(np.float32)


def whisper(part: str = "encoder_model") -> Path:
    task = "automatic-speech-recognition-with-past"
    return from_optimum(WHISPER, task, f"{part}.onnx")


def spectrogram() -> Feed:
    from transformers import WhisperFeatureExtractor

    return dict(WhisperFeatureExtractor()(sound(), sampling_rate=HERTZ, return_tensors="np"))


def whisper_steps() -> list[Feed]:
    ids = np.array([[50258, 50259, 50359, 50363, 440]])  # English, no timestamps: " The".
    return steps_after_encoder(whisper(), spectrogram(), ids, heads=6)


def wav2vec2_feeds() -> list[Feed]:
    samples = sound()
    return [{"input_values": ((samples - samples.mean()) / samples.std())[None]}]


def in_float64(network: Any, feed: Feed) -> list[Any]:
    import torch

    with torch.no_grad():
        inputs = {name: torch.tensor(x).double() for name, x in feed.items()}
        return [network.double().eval()(**inputs)[0].numpy()]


def exact_whisper_encoder(feed: Feed) -> list[Any]:
    from transformers import WhisperModel

    return in_float64(WhisperModel.from_pretrained(WHISPER).encoder, feed)


def exact_wav2vec2(feed: Feed) -> list[Any]:
    from transformers import Wav2Vec2ForCTC

    return in_float64(Wav2Vec2ForCTC.from_pretrained(WAV2VEC2), feed)


def silero_feeds() -> list[Feed]:
    state = np.zeros((2, 1, 128), np.float32)
    return [{"input": sound()[None, 4000:4576], "state": state, "sr": np.array(HERTZ)}]


RECIPES = {
    "piper": Recipe(piper, lambda: [piper_feed()], Float32(WIDE_TOLERANCE)),
    "kokoro": kokoro("onnx/model.onnx", is_float32=True),
    "kokoro_int8": kokoro("onnx/model_quantized.onnx", is_float32=False),
    "whisper_encoder": Recipe(
        whisper, lambda: [spectrogram()], Float32(in_float64=exact_whisper_encoder)
    ),
    "whisper_encoder_uint8": Recipe(
        lambda: quantised_dynamically(whisper(), signed=False),
        lambda: [spectrogram()],
        LowPrecision(whisper),
    ),
    "whisper_decoder": Recipe(lambda: whisper("decoder_model"), lambda: whisper_steps()[1:]),
    "whisper_decoder_with_past": Recipe(
        lambda: whisper("decoder_with_past_model"), lambda: whisper_steps()[:1]
    ),
    "whisper_decoder_merged": Recipe(
        lambda: whisper("decoder_model_merged"), whisper_steps, has_prompt=True
    ),
    "wav2vec2": Recipe(
        lambda: from_optimum(WAV2VEC2, "automatic-speech-recognition"),
        wav2vec2_feeds,
        Float32(in_float64=exact_wav2vec2),
    ),
    "silero_vad": Recipe(
        lambda: from_package("silero-vad", "silero_vad/data/silero_vad.onnx"), silero_feeds
    ),
}
