import os

import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


# The only reasons for which CI may skip a test, and only under a sanitizer: its release stage has run them all.
SKIPS_UNDER_SANITIZERS = [
    "needs a build without sanitizers or coverage",  # they change how much memory tq takes
    "needs a build with -DTQ_PYTHON=ON",  # Python cannot load a module that has a sanitizer in it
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
