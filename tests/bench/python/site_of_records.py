"""The nested dicts under gunicorn --preload, by the recipe in the manual of gc.freeze.

GET /?COUNT reads so many records, and answers with the worker's process id."""
import gc
import os
from collections.abc import Callable
from typing import Any

from shapes import BATCH, dicts

gc.disable()
read = dicts(int(os.environ["RECORDS"]))
gc.collect()
gc.freeze()
os.register_at_fork(after_in_child=gc.enable)


def application(request: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    count = int(request["QUERY_STRING"])
    assert count == sum(len(read(range(first, min(first + BATCH, count))))
                        for first in range(0, count, BATCH))
    start_response("200 OK", [])
    return [b"%d" % os.getpid()]
