"""Jobs on one of the shapes."""
import time

import brood
from shapes import SHAPES


def resident() -> int:
    with open("/proc/self/status") as status:
        return 1024 * int(status.read().split("RssAnon:")[1].split()[0])


shape, _ = SHAPES[brood.setting("shape", "")]
reader = shape(int(brood.setting("records", 0)))
built, finished = resident(), time.monotonic()


@brood.job
def size() -> int:
    """The master's, when this script ended."""
    return built


@brood.job
def ended() -> float:
    return finished


@brood.job
def read(first: int, end: int) -> list[object]:
    return reader(range(first, end))


@brood.job
def litter(key: str) -> str:
    """Leaves a cycle, which refers to the dataset."""
    node: dict[str, object] = {"key": key, "reader": reader, "text": key * 20}
    node["children"] = [{"parent": node} for _ in range(3)]
    return key
