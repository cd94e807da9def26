"""Functions that brood serves as jobs, and its peers by way of bare.py."""
import functools

LINE = 'The café on the corner opens at seven, and its sign says "no dogs" in red.\n'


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


def total(*numbers: int) -> int:
    return sum(numbers)


@functools.cache
def records(count: int) -> list:
    return [*make_records(count), "end"]


@functools.cache
def floats(count: int) -> list:
    return [*(number + 1 / 7 for number in range(count)), "end"]


def prose(lines: int) -> str:
    return LINE * lines + "end"


JOBS = greet, length, count, total, records, floats, prose
