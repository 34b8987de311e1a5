"""A native object that each process opens for itself, after a fork or once it is unpickled."""

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Closing what a parent process opened would wait for threads that the fork has not copied.
INHERITED: list[object] = []


class Handle(Generic[T]):
    """With a `mark`, the object is made again whenever the number that it gives has changed."""

    def __init__(
        self, make: Callable[[], T], made: T | None = None, mark: Callable[[], int] | None = None
    ) -> None:
        self._make, self._mark = make, mark
        self._made = {} if made is None else {os.getpid(): (0, made)}

    def get(self) -> T:
        process, mark = os.getpid(), self._mark() if self._mark else 0
        if process not in self._made or self._made[process][0] != mark:
            self._made[process] = mark, self._make()
        return self._made[process][1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._make, None, self._mark)

    def __del__(self, own: Callable[[], int] = os.getpid, kept: list[object] = INHERITED) -> None:
        kept.extend(made for process, made in self._made.items() if process != own())
