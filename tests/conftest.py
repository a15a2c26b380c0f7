import os

import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs what the tests need, so there a test that skips for the lack of a program or module fails."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("TQ_NO_SKIPS") and "is not installed" in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
