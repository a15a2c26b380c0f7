"""Marks that skip a test, saying why, where something that it needs is missing."""

import importlib.util
import shutil

import pytest

from harness.command import IS_INSTRUMENTED, SHARED

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not there")
needs_plain_build = pytest.mark.skipif(IS_INSTRUMENTED, reason="needs a build without sanitizers or coverage")


def needs_programs(*names: str) -> pytest.MarkDecorator:
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


def needs_module(name: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"{name} is not installed")
