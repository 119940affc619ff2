import shutil

import pytest

from tests.support.browser import browsing


@pytest.fixture
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with browsing(ignore_https_errors=True) as browser:
        yield browser
        assert browser.errors == []
        ours = ("http://127.0.0.1:", "https://127.0.0.1:", "file:")
        assert all(url.startswith(ours) for url in browser.requests)


@pytest.fixture
def team(serviceless, postgres):
    serviceless.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    return serviceless
