"""A native object that each process opens for itself, after a fork or once it is unpickled."""

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Closing what a parent process opened would wait for threads that the fork has not copied.
INHERITED: list[object] = []


class Handle(Generic[T]):
    def __init__(self, make: Callable[[], T], made: T | None = None) -> None:
        self._make = make
        self._made = {} if made is None else {os.getpid(): made}

    def get(self) -> T:
        process = os.getpid()
        if process not in self._made:
            self._made.setdefault(process, self._make())
        return self._made[process]

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._make,)

    def __del__(self, own: Callable[[], int] = os.getpid, kept: list[object] = INHERITED) -> None:
        kept.extend(made for process, made in self._made.items() if process != own())
