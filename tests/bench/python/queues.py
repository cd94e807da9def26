"""The same lookup through multiprocessing.Pool and Celery, each with two workers.

`queues.py PEER SECONDS` prints the jobs a second. Celery's worker imports this file."""
import multiprocessing
import os
import sys
import time

import celery

NAMES = {str(key): f"value-{key}" for key in range(10 ** 7, 10 ** 7 + int(os.environ["KEYS"]))}
KEYS = list(NAMES)

app = celery.Celery(broker=os.environ["REDIS"], backend=os.environ["REDIS"])
app.conf.worker_prefetch_multiplier = 64


def lookup(key: str) -> str:
    return NAMES[key]


task = app.task(lookup, name="lookup")

if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(2) as pool:
        keys, run = {
            "apply": (KEYS[:50], lambda: [result.get() for result in [
                pool.apply_async(lookup, [key]) for key in keys]]),
            "map": ((KEYS * 2)[:1600], lambda: pool.map(lookup, keys, 32)),
            "celery": (KEYS[:50], lambda: [result.get(60) for result in [
                task.delay(key) for key in keys]])}[sys.argv[1]]
        run()
        start, jobs = time.perf_counter(), 0
        while time.perf_counter() < start + float(sys.argv[2]):
            assert run() == [NAMES[key] for key in keys]
            jobs += len(keys)
        print(jobs / (time.perf_counter() - start))
