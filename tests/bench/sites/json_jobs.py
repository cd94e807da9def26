"""Functions that brood serves as jobs, and its peers by way of bare.py."""
import functools


@functools.cache
def make_records(count):
    return [{"id": number, "name": f"value-{number}", "score": number / 8, "tags": ["a", "b"]}
            for number in range(count)]


def greet(name: str) -> str:
    return f"Hello, {name}"


def length(text: str) -> int:
    return len(text)


def count(records: list) -> int:
    return len(records)


def records(count: int) -> list:
    return make_records(count)
