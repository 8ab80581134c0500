"""Benchmarks. docs/benchmarks.md has the command and the figures of each."""
