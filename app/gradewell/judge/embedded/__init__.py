"""The embedded judge: llama.cpp on a loopback port, reached like any other judge."""

from gradewell.judge.embedded.runtime import Endpoint, Runtime

__all__ = ["Endpoint", "Runtime"]
