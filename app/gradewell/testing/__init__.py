"""Grades as assertions in tests. docs/testing.md is the manual.

pytest imports this package in every run, so it must import nothing slow.
"""

from gradewell.testing.assertions import assert_passes

__all__ = ["assert_passes"]
