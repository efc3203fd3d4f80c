"""Describes an exception by the places in the author's code that it came through."""

import re
import traceback
from pathlib import Path

MAX_FRAMES = 20
MAX_CAUSES = 3
SDK_FOLDER = f"{Path(__file__).parent}/"


def short_path(path: str) -> str:
    """Removes the folder, such as `/1`, at which componentize-py mounts a source tree."""
    return re.sub(r"^/(\d+|python)/", "", path)


def _is_worth_showing(path: str) -> bool:
    return not path.startswith((SDK_FOLDER, "<frozen importlib", "/python/importlib/"))


def _describe_one(error: BaseException) -> str:
    frames = [
        f"  at {frame.f_code.co_name} ({short_path(frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_worth_showing(frame.f_code.co_filename)
    ]
    frames.reverse()
    if len(frames) > MAX_FRAMES:
        frames[MAX_FRAMES // 2 : -MAX_FRAMES // 2] = [f"  … {len(frames) - MAX_FRAMES} more"]
    message = re.sub(r" \(/\d+/\S+\)$", "", str(error)) if isinstance(error, ImportError) else str(error)
    return "\n".join([f"{type(error).__name__}: {message}".removesuffix(": "), *frames])


def describe(error: BaseException) -> str:
    """Gives the exception, its calls from the innermost outwards, and then the same for what led to it."""
    parts = [_describe_one(error)]
    for _ in range(MAX_CAUSES):
        cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None:
            break
        parts.append(_describe_one(cause))
        error = cause
    return "\ncaused by ".join(parts)
