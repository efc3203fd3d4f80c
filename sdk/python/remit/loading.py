"""Imports the author's module while the role is built, and says what to do if that fails."""

import importlib
import os
import sys
from types import ModuleType
from typing import NoReturn

from .crashes import describe, short_path


def load_role() -> ModuleType:
    try:
        module = importlib.import_module("role")
    except SyntaxError as error:
        place = f"{short_path(error.filename or 'role.py')}:{error.lineno or 1}"
        _stop(f"{place}: {error.msg}\n    {(error.text or '').strip()}", "correct the syntax there")
    except ModuleNotFoundError as error:
        if error.name == "role":
            _stop("there is no role.py", "put the role's code in role.py, next to role.toml")
        _stop(describe(error), "check the name, or list its package in requirements.txt; it must be pure Python")
    except ImportError as error:
        _stop(describe(error), "check the name; docs/sdk/python.md lists what `remit` has")
    except BaseException as error:
        _stop(describe(error), "code outside a function runs during the build; correct it, or move it into `work`")
    if not callable(getattr(module, "work", None)):
        _stop("role.py has no function `work`", "add `def work(brief: Brief) -> Json:`")
    return module


def _stop(problem: str, hint: str) -> NoReturn:
    """Ends the build. The host looks for these two labels."""
    print(f"\nProblem: {problem}\nHint: {hint}", file=sys.stderr, flush=True)
    # An exception would add a traceback through the SDK and the toolchain.
    os._exit(1)
