"""The order in which contenders are timed."""

from typing import TypeVar

T = TypeVar("T")


def in_turn(contenders: list[T], round_index: int) -> list[T]:
    """Rotates them, so that the slow start of a round does not always fall to the same one."""
    first = round_index % len(contenders)
    return contenders[first:] + contenders[:first]
