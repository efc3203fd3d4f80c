"""Checks a call's arguments. The toolchain's bindings stop the whole role on a bad one, and don't say where."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin, get_type_hints

# The other numbers that a role passes are `u32` in the WIT.
U64_NAMES = {"timeout_ms", "seconds", "tokens"}


@functools.cache
def _hints(function_or_record: Any) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(function_or_record).items() if name != "return"}


def _check(name: str, value: Any, hint: Any) -> None:
    if type(None) in get_args(hint):
        if value is not None:
            _check(name, value, get_args(hint)[0])
    elif hint in (str, int) and not isinstance(value, hint):
        raise TypeError(f"`{name}` must be {hint.__name__}, not {type(value).__name__}")
    elif hint is str:
        # This raises on half of a surrogate pair.
        value.encode()
    elif hint is int and not 0 <= value < 2 ** (64 if name in U64_NAMES else 32):
        raise OverflowError(f"`{name}` is out of range: {value}")
    elif get_origin(hint) is list:
        for element in value:
            _check(name, element, get_args(hint)[0])
    elif dataclasses.is_dataclass(value):
        record: Any = type(value)
        for field, field_hint in _hints(record).items():
            _check(field, getattr(value, field), field_hint)


def check_arguments(function: Callable[..., object], arguments: Sequence[object]) -> None:
    hints = _hints(getattr(function, "__func__", function))
    for (name, hint), value in zip(hints.items(), arguments, strict=False):
        _check(name, value, hint)
