#!/usr/bin/env python3
"""A cost model for `granary tune --cost-model`: a candidate is as fast as the measured ones that
are most like it. It needs only the standard library.
"""

import heapq
import json
import math
import sys
from dataclasses import dataclass, field
from typing import Any

NEIGHBOURS = 3
REMEMBERED = 1000

Features = list[float]


def squashed(features: Features) -> Features:
    """Some features are thousands of times as large as others."""
    return [math.asinh(feature) for feature in features]


@dataclass
class Neighbours:
    measured: list[tuple[Features, float]] = field(default_factory=list)

    def load(self, state: str) -> None:
        self.measured = [(features, speed) for features, speed in json.loads(state)]

    def save(self) -> str:
        return json.dumps(self.measured)

    def update(self, features: Features, speed: float) -> None:
        self.measured.append((squashed(features), speed))
        del self.measured[:-REMEMBERED]

    def predict(self, features: Features) -> float:
        point = squashed(features)
        nearest = heapq.nsmallest(
            NEIGHBOURS, self.measured, key=lambda one: math.dist(one[0], point)
        )
        return sum(speed for _, speed in nearest) / max(len(nearest), 1)


def answer(model: Neighbours, request: dict[str, Any]) -> dict[str, Any]:
    match request["op"]:
        case "load":
            model.load(request["state"])
        case "save":
            return {"state": model.save()}
        case "update":
            for candidate in request["candidates"]:
                model.update(candidate["features"], candidate["speed"])
        case "predict":
            return {"scores": [model.predict(features) for features in request["features"]]}
        case other:
            return {"error": f"there is no operation '{other}'"}
    return {}


if __name__ == "__main__":
    neighbours = Neighbours()
    for line in sys.stdin:
        print(json.dumps(answer(neighbours, json.loads(line))), flush=True)
