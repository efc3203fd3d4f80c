"""Hooks unittest's runner if a program imports it, and then runs the `sitecustomize` that this one hides."""

from __future__ import annotations

import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)


class UnittestFinder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_hook(module: Any) -> None:
            load(module)
            if HERE in sys.path:
                import _remit_unittest

                _remit_unittest.hook(module.TextTestRunner)

        spec.loader.exec_module = load_and_hook
        return spec


if "REMIT_REPORTS" in os.environ:
    sys.meta_path.insert(0, UnittestFinder)

hidden: Any = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if path != HERE])
if hidden and hidden.loader:
    import importlib.util

    sys.modules[__name__] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[__name__])
