"""Skips for tests whose real parts are missing. In CI a missing part is a failure."""

import os

import pytest


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}", pytrace=False)
    pytest.skip(reason)
