"""A lookup in the nested dicts, which tells whether its process has run a job before.

Run as `fresh.py RECORDS IMPORTS`, this is stock Python: for each line of input, two processes fork
for each job for so many seconds, and it prints their jobs a second."""
import gc
import importlib
import os
import random
import sys
import time

from shapes import key_of, records_by_key

records: dict[str, dict[str, object]] = {}
runs = 0


def build(count: int, imports: str) -> None:
    for name in imports.split():
        importlib.import_module(name)
    records.update(records_by_key(count))


def lookup(number: int) -> str:
    global runs
    runs += 1
    return f"{records[key_of(number % len(records))]['name']}, run {runs}"


def fork_for_each_job(seconds: float) -> float:
    (replies, reply), start, jobs = os.pipe(), time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        number = random.randrange(10 ** 7)
        if (child := os.fork()) == 0:
            os.write(reply, lookup(number).encode())
            os._exit(0)
        assert os.read(replies, 100).endswith(b"run 1") and os.waitpid(child, 0)[1] == 0
        jobs += 1
    return jobs / (time.perf_counter() - start)


if __name__ == "__main__":
    build(int(sys.argv[1]), sys.argv[2])
    gc.collect()
    gc.freeze()
    rates, rate = os.pipe()
    for line in sys.stdin:
        if (twin := os.fork()) == 0:
            os.write(rate, b"%f" % fork_for_each_job(float(line)))
            os._exit(0)
        print(fork_for_each_job(float(line)) + float(os.read(rates, 100)), flush=True)
        os.waitpid(twin, 0)
else:
    import brood
    build(int(brood.setting("records", 0)), brood.setting("imports", ""))
    brood.job(lookup)
