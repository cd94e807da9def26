"""Code that allocates heavily. Run as a program, it does the work that each line of input names."""
import ast
import collections
import copy
import inspect
import json
import pickle
import re
import sys
import time

from shapes import parsed

RECORDS = json.dumps(list(parsed(2000)))
SOURCE = inspect.getsource(collections)


class Node:
    def __init__(self, depth: int) -> None:
        self.left = Node(depth - 1) if depth else None
        self.right = Node(depth - 1) if depth else None


def trees() -> None:
    for _ in range(4):
        Node(14)


def json_round_trip() -> None:
    for _ in range(6):
        json.dumps(json.loads(RECORDS))


def str_of_int() -> None:
    for number in range(500_000):
        str(number)


def word_counts() -> None:
    for _ in range(8):
        words = re.findall(r"\w+", SOURCE.lower())
        sorted(collections.Counter(zip(words, words[1:])).items())


def syntax_trees() -> None:
    for _ in range(2):
        ast.dump(ast.parse(SOURCE))


def copies() -> None:
    copy.deepcopy(pickle.loads(pickle.dumps(json.loads(RECORDS))))


def growing() -> None:
    for _ in range(20):
        groups = collections.defaultdict(list)
        for number in range(10_000):
            groups[number % 500].append(f"{number}:{number * number}")
        [",".join(group).split(":") for group in groups.values()]


def big_numbers() -> None:
    for _ in range(100):
        first, second = 0, 1
        for _ in range(4000):
            first, second = second, first + second


WORK = {"Trees of instances": trees, "JSON round trip": json_round_trip, "str(int)": str_of_int,
        "Counting word pairs": word_counts, "Syntax trees": syntax_trees,
        "Pickle and deepcopy": copies, "Growing lists": growing, "Big integers": big_numbers}


def seconds(name: str) -> float:
    start = time.thread_time()
    WORK[name]()
    return time.thread_time() - start


if __name__ == "__main__":
    for line in sys.stdin:
        print(seconds(line.strip()), flush=True)
else:
    import brood
    brood.job(seconds)
    brood.job("names")(lambda: list(WORK))
