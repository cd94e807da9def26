"""Six seeded datasets, each built with the garbage that real builds leave, and ways to read them.

A shape takes a number of records. It returns a function that reads a range of them, and gives a
list with an item for each."""
import copy
import dataclasses
import datetime
import io
import json
import random
from collections.abc import Callable, Iterator
from typing import Any

Reader = Callable[[range], list[Any]]
BATCH = 1000
WORDS = "Zürich São Kraków Αθήνα Москва 東京 서울 القاهرة मुंबई naïve smörgås 🙂".split()


def key_of(number: int) -> str:
    return f"user-{number}"


def parsed(count: int) -> Iterator[dict[str, Any]]:
    """Records out of JSON documents. Each loses a field, which is left in a cycle."""
    draw = random.Random(1).random
    for first in range(0, count, BATCH):
        records = json.loads("[%s]" % ",".join(
            f'{{"id": {n}, "name": "value-{n}", "score": {int(draw() * 1e6)}.5, "raw": "{n:040}", '
            f'"tags": ["t{n % 977}", "g{n % 31}"], "home": {{"city": "c{n}", "zip": {n + 999}}}}}'
            for n in range(first, min(first + BATCH, count))))
        document: dict[str, Any] = {"dropped": [record.pop("raw") for record in records]}
        document["root"] = document
        yield from records


def records_by_key(count: int) -> dict[str, dict[str, Any]]:
    return {key_of(record["id"]): record for record in parsed(count)}


def dicts(count: int) -> Reader:
    records = records_by_key(count)

    def read(number: int) -> int:
        record = records[key_of(number)]
        return len({record["name"], *sorted(record["tags"]), json.dumps(record)})

    return lambda numbers: list(map(read, numbers))


@dataclasses.dataclass
class User:
    name: str
    score: float
    tags: tuple[str, ...]
    joined: datetime.datetime
    friend: Any

    def rank(self) -> float:
        return self.score + len(self.tags)


@dataclasses.dataclass(slots=True)
class SlottedUser:
    name: str
    score: float
    tags: tuple[str, ...]
    joined: datetime.datetime
    friend: Any

    rank = User.rank


def _users(kind: type, count: int, fields: Callable[[Any], Any]) -> Reader:
    users: list[Any] = []
    for record in parsed(count):
        joined = datetime.datetime.fromisoformat(f"2020-01-01T00:00:00.{record['id']:06}+01:00")
        users.append(kind(record["name"], record["score"], tuple(record["tags"]), joined,
                          users[len(users) // 2] if users else None))

    def read(numbers: range) -> list[int]:
        return [len({user.name, user.tags, user.joined, len(fields(user))})
                for user in sorted(users[numbers.start:numbers.stop], key=kind.rank)]

    return read


def instances(count: int) -> Reader:
    return _users(User, count, vars)


def slots(count: int) -> Reader:
    return _users(SlottedUser, count, lambda user: copy.copy(user).tags)


def strings(count: int) -> Reader:
    draw = random.Random(1)
    phrases = [" ".join(draw.choices(WORDS, k=draw.randint(5, 40))) for _ in range(BATCH)]
    lines = [f" {n} {phrases[n % BATCH]}\n" for n in range(count)]
    texts = [line.strip() for line in lines]
    return lambda numbers: sorted(set(texts[numbers.start:numbers.stop]))


def graph(count: int) -> Reader:
    import networkx
    draw, network = random.Random(1), networkx.Graph()
    network.add_nodes_from((key_of(n), {"name": f"value-{n}"}) for n in range(count + BATCH))
    network.add_weighted_edges_from(
        (key_of(n), key_of(n + draw.randrange(1, BATCH)), draw.random())
        for n in range(count) for _ in range(3))
    network.remove_nodes_from(map(key_of, range(count, count + BATCH)))

    def read(node: str) -> int:
        nearest = sorted(network[node].items(), key=lambda edge: edge[1]["weight"])
        return len(json.dumps([network.nodes[node], network.degree(node), nearest[:1]]))

    return lambda numbers: [read(key_of(number)) for number in numbers]


def frame(count: int) -> Reader:
    import pandas
    table = pandas.read_csv(io.StringIO("key,name,street,mail\n" + "".join(
        f"{key_of(n)}, value-{n} ,{n} {WORDS[n % 12]} Street,user{n}@example.org\n"
        for n in range(count))), index_col="key")
    table["name"] = table["name"].str.strip()

    def read(numbers: range) -> list[int]:
        rows = table.loc[list(map(key_of, numbers))].sort_values("street").drop_duplicates()
        assert table.loc[key_of(numbers[0]), "name"] == f"value-{numbers[0]}" and rows.to_json()
        return rows["mail"].str.len().tolist()

    return read


# With the number of records that take about 1 MiB.
SHAPES = {"Nested dicts": (dicts, 1020), "Instances": (instances, 2200),
          "Instances with slots": (slots, 2420), "Non-ASCII strings": (strings, 1750),
          "networkx graph": (graph, 530), "pandas frame": (frame, 2350)}
