"""32 threads make documents, which the main thread reads and drops."""
import json
import random
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor


def report(seed: int) -> tuple[list[dict[str, object]], bytes]:
    draw = random.Random(seed)
    rows = [{"id": n, "text": "x" * int(2 ** draw.uniform(3, 13))} for n in range(500)]
    return rows, zlib.compress(json.dumps(rows).encode(), 1)


with ThreadPoolExecutor(32) as threads:
    total = 0
    for batch in range(3):
        reports = list(threads.map(report, range(batch, 6 * int(sys.argv[1]), 3)))
        total += sum(len(rows) + zlib.crc32(packed) for rows, packed in reports)
        del reports
    print(total, flush=True)
    sys.stdin.read()
