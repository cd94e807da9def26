"""What a suite is written with.

A suite is a file bench_NAME.py. Each of its functions under @benchmark is one benchmark, named
NAME.FUNCTION, whose docstring is a title, a blank line, and the method:

    @benchmark
    def sorting(bench):
        '''Sorting

        A million seeded numbers.'''
        bench.compare("1 thread", {"ours": lambda: {SECONDS: ...}, "theirs": ...})
        bench.target("Times faster than theirs",
                     bench.median(SECONDS, "1 thread", "theirs") /
                     bench.median(SECONDS, "1 thread", "ours"), at_least=2)

Each metric becomes a table, with a row for each case and a column for each contender.
`bench.feature` and `bench.growth` put a result into the one table of all features.
"""
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import BUILD

SOURCES = Path(__file__).resolve().parent
OUTPUT = BUILD / "bench"
MIB = 1 << 20

# A quick run shows that the benchmarks work. Its figures are printed and not kept.
QUICK = bool(os.environ.get("QUICK"))
ROUNDS = int(os.environ.get("ROUNDS") or (1 if QUICK else 3))


class Metric(NamedTuple):
    title: str
    better: str = ""  # "higher" or "lower" adds the first contender's advantage over each other


RATE = Metric("Jobs a second", "higher")
SECONDS = Metric("Seconds", "lower")

# The columns of the table of features. The last is for what no client calls.
INTERFACES = RESP, HTTP, SHELL, BUILDING = "RESP", "HTTP", "Command line", "In the build"


def benchmark(function):
    function.is_benchmark = True
    return function


def scaled(size):
    """A size of input, which a quick run cuts."""
    return size // 50 if QUICK else size


def timed(command, **options):
    """Runs a command, which must succeed. Returns its seconds and its standard output."""
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), check=True,
                            **{"stdout": subprocess.PIPE, "text": True, **options})
    return time.perf_counter() - start, result.stdout


class Bench(contextlib.ExitStack):
    """The figures of one benchmark, and the servers and folders to clear away after it."""

    def __init__(self):
        super().__init__()
        self.samples = {}  # by metric, case and contender
        self.targets = []
        self.features = []
        self.growths = []
        self.notes = []

    def folder(self):
        """A new scratch folder whose path is short enough for Unix sockets."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="brood-bench-")))

    def record(self, case, contender, figures):
        """Adds one sample for each metric in `figures`."""
        for metric, value in figures.items():
            cases = self.samples.setdefault(metric, {})
            cases.setdefault(case, {}).setdefault(contender, []).append(value)

    def compare(self, case, trials, rounds=ROUNDS):
        """Runs the contenders' trials in turn, `rounds` times. Each returns {metric: value}."""
        for _ in range(1 if QUICK else rounds):
            for contender, trial in trials.items():
                self.record(case, contender, trial())

    def median(self, metric, case, contender):
        return statistics.median(self.samples[metric][case][contender])

    def ratio(self, metric, case, contender, other):
        return self.median(metric, case, contender) / self.median(metric, case, other)

    def advantage(self, metric, case, contender, other):
        """How many times better the contender is than the other."""
        ratio = self.ratio(metric, case, contender, other)
        return ratio if metric.better == "higher" else 1 / ratio

    def feature(self, name, interface, metric, *cases, ours="brood", peers=()):
        """Fills a cell of the table of features with our advantage, in each case, over the best of
        `peers`. By default those are all of the other contenders."""
        ratios = [min((self.advantage(metric, case, ours, peer), peer)
                      for peer in peers or self.samples[metric][case] if peer != ours)
                  for case in cases]
        self.features.append({"name": name, "interface": interface, "ratios": ratios})

    def growth(self, name, case, time, memory):
        """Says by what factors a feature's costs grow for ten times the input. The table of
        features shows each feature's worst, and the benchmark's worst become its targets."""
        self.growths.append({"name": name, "case": case, "time": time, "memory": memory})

    def hold_to_linear(self):
        """The bound is 10, and a margin for caches."""
        for cost in ("time", "memory") if self.growths else ():
            factor, case = max((growth[cost], growth["case"]) for growth in self.growths)
            self.target(f"Worst growth in {cost} for ten times the input ({case})", factor,
                        at_most=15)

    def target(self, text, value, at_least=None, at_most=None):
        """Holds a figure against its one bound."""
        met = value >= at_least if at_most is None else value <= at_most
        bound = f"at least {round(at_least, 3):,g}" if at_most is None else f"at most {at_most:,g}"
        self.targets.append({"text": text, "value": value, "bound": bound, "met": met})

    def note(self, text):
        """A sentence to print under the tables, such as which peer is absent."""
        if text not in self.notes:
            self.notes.append(text)
