"""Draws the inputs of an operator on floats, all in one precision."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .case import MICROSOFT, Case, Given, Random, Stored, chance, normal

Input = Given | Stored | None
T = TypeVar("T")


@dataclass(frozen=True)
class Floats:
    random: Random
    dtype: Any

    @classmethod
    def of(cls, random: Random) -> "Floats":
        return cls(random, np.dtype(np.float16 if chance(random, 0.25) else np.float32))

    def array(self, *shape: int, scale: float = 1) -> Any:
        return normal(self.random, *shape, scale=scale).astype(self.dtype)

    def named(self, array: Any, *names: str) -> Given:
        """Names the first axes, but for those whose name is empty. Exporters often give equal axes
        different names, and so does this."""
        suffix = f"_{self.random.integers(1 << 30)}" if chance(self.random, 0.3) else ""
        return Given(array, {axis: name + suffix for axis, name in enumerate(names) if name})

    def given(self, *shape: int, names: tuple[str, ...] = ("batch", "sequence")) -> Given:
        return self.named(self.array(*shape), *names)

    def stored(self, *shape: int, scale: float = 1) -> Stored:
        return Stored(self.array(*shape, scale=scale))

    def maybe(self, value: T, probability: float = 0.5) -> T | None:
        return value if chance(self.random, probability) else None

    def case(
        self,
        operator: str,
        inputs: list[Input],
        attributes: dict[str, Any] | None = None,
        domain: str = MICROSOFT,
        **others: Any,
    ) -> Case:
        if self.dtype == np.float16:
            # A result may round the other way, and so may the keys that attention reads back.
            others |= {"rtol": 2e-3, "atol": 4e-3}
        return Case(domain, operator, inputs, attributes or {}, **others)
