"""Tens of MiB of objects, and jobs that say how much their worker has grown, in bytes."""
import gc
import weakref

import brood


class Record:
    def __init__(self, number):
        self.name = f"naïve record {number}"
        self.scores = [number + 0.5, number * 1000]


count = int(brood.setting("records", 120_000))
records = {f"key {number}": Record(number) for number in range(count)}
records["cycle"] = first = Record(0)
first.me = first


def growth(work):
    """A page that a worker copies, or takes anew, is its own from then on."""
    def private_bytes():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if "RssAnon" in line)

    before = private_bytes()
    work()
    return private_bytes() - before


@brood.job
def read():
    def work():
        for number in range(count):
            record = records[f"key {number}"]
            assert hash(record.name) and sum(record.scores) == number * 1001 + 0.5
        gc.collect()

    return growth(work)


@brood.job
def litter():
    """Returns whether a cycle from the start of the job is gone, and the growth."""
    cycle = Record(0)
    cycle.me = cycle
    witness = weakref.ref(cycle)
    del cycle

    def work():
        for number in range(300_000):
            record = Record(number)
            record.me, record.shared = record, first

    grown = growth(work)
    return witness() is None, grown
