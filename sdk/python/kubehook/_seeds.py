"""Fresh seeds for random number generators that were made at build time.

componentize-py renews the one behind `random.random()`. Any other would give the same numbers in every instance.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

_unseeded: WeakSet[random.Random] = WeakSet()


@contextmanager
def noted() -> Iterator[None]:
    """Notes each generator that is left to seed itself. One that is given a seed is meant to repeat."""
    seed = random.Random.seed

    def noting(self: random.Random, a: Any = None, version: int = 2) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(self)
        seed(self, a, version)

    random.Random.seed = noting  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]


def renew() -> None:
    for generator in list(_unseeded):
        generator.seed()
