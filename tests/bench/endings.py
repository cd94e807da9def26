"""What a build costs after its script has ended."""
import time
from collections.abc import Callable

from datasets import pool
from measure import BUILDING, MIB, SECONDS, Bench, Metric
from servers import memory_of, start_brood

PEAK = Metric("The master's peak, MiB")


def compare_with_script(bench: Bench, feature: str, unit: str, count: int,
                        section: Callable[[int], str]) -> None:
    """Builds `count` records, and ten times as many. The job `ended` of section(count) returns the
    monotonic clock at the end of its script."""
    cases = {f"{size:,} {unit}": size for size in (count, 10 * count)}
    for case, size in cases.items():
        with Bench() as scope:
            ini, start = section(size) + pool(workers=1), time.monotonic()
            daemon = start_brood(scope, ini)
            serving, ended = time.monotonic(), float(daemon.wire().call("ended"))
            peak = memory_of(daemon.status()["master"]["pid"], "VmHWM")
        bench.record(case, "brood", {SECONDS: serving - ended, PEAK: peak / MIB})
        bench.record(case, "the script", {SECONDS: ended - start})
    usual, tenfold = cases
    bench.feature(feature, BUILDING, SECONDS, *cases)
    bench.growth(feature, usual, *(bench.median(metric, tenfold, "brood")
                                   / bench.median(metric, usual, "brood")
                                   for metric in (SECONDS, PEAK)))
