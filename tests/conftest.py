"""The fixtures and hooks that all the tests share."""

import contextlib
import os
import subprocess

import pytest

from harness import TQ
from harness.network import private_network


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def network(folder):
    with contextlib.ExitStack() as stack:
        try:
            made = stack.enter_context(private_network())
        except PermissionError as error:
            pytest.skip(f"may not make a network namespace: {error}")
        yield made


@pytest.fixture
def capture(network):
    """Starts tq, and returns once it is capturing."""
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            command = [*network.prefix, TQ, "--no-header", *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
            stack.callback(process.kill)
            network.await_capture(process, arguments.count("-i"))
            return process

        yield start


# The only reasons for which CI may skip a test, and only under a sanitizer: its release stage has run them all.
SKIPS_UNDER_SANITIZERS = [
    "needs a build without sanitizers or coverage",  # they change how much memory tq takes
    "needs a build with -DTQ_PYTHON=ON",  # Python cannot load a module that has a sanitizer in it
    "ThreadSanitizer's own thread takes no signal",  # so it keeps its capabilities, and -Z rightly fails
]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    refuse_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip((yield).get_result())


def refuse_skip(report):
    """CI sets TQ_NO_SKIPS, since a test that is skipped there is run nowhere."""
    allowed = SKIPS_UNDER_SANITIZERS if os.environ.get("TQ_SANITIZE") else []
    if report.skipped and os.environ.get("TQ_NO_SKIPS") and not any(why in str(report.longrepr) for why in allowed):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
