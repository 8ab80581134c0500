"""Shunter beside the plain design, its last release and semantic-router. It needs Linux and two idle cores.

The plain design is one Celery task a request, sentence-transformers and one Chroma query. Each worker has one core, and
is timed from outside, from Redis to the agent's queue. Shunter runs with its defaults and metrics, and with a student
that learned from the texts of the set's training split. The requests are the distinct ones of the test split, so the
cache of repeats never helps. Under load, they arrive at random at 70% of that contender's own peak rate, or of the
release's where a row says so. Figures are medians of rounds that alternate the contenders. Students are kept under
SHUNTER_HOME/benchmarks for later runs.
"""
