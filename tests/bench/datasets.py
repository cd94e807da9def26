"""The seeded inputs, and the sections of an ini file that serve them."""
from measure import OUTPUT, SOURCES, scaled, timed

FEW_KEYS = 1000
MILLION = scaled(1_000_000)

# How a reply ends when it is the name of the row that was asked for, or the whole row.
NAME = "value-{}"
JSON_ROW = 'value-{}"}'


def rows_file(kind, count):
    """The path of the output of rows.c, which is kept until that program changes."""
    plain = kind.removesuffix(".gz")
    path = OUTPUT / "data" / f"{count}.{kind}"
    if not path.exists() or path.stat().st_mtime < (SOURCES / "rows.c").stat().st_mtime:
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(path.name + ".partial")
        with open(draft, "w") as partial:
            timed([OUTPUT / "rows", kind, count] if kind == plain
                  else ["gzip", "-c", rows_file(plain, count)], stdout=partial)
        draft.rename(path)
    return path


def table(count, kind="csv"):
    """The table t, by key; or the table r, by range."""
    if kind == "ranges.csv":
        return f"[table:r]\nfile = {rows_file(kind, count)}\nrange = first, last\n"
    return f"[table:t]\nfile = {rows_file(kind, count)}\nkey = id\n"


def headers(count):
    """Header lines of an HTTP request. uWSGI takes no more than 4 KiB of them."""
    return [f"X-Field-{number}: value-{number}" for number in range(count)]


def settings(**values):
    return "".join(f"{key} = {value}\n" for key, value in values.items())


def c_jobs(**values):
    return "[module:work]\n" + settings(path=OUTPUT / "work.so", **values)


def lua_jobs(script, **values):
    return "[lua:jobs]\n" + settings(script=SOURCES / "jobs" / script, **values)


def pool(name="main", **values):
    return f"[pool:{name}]\n" + settings(listen=f"{name}.sock", **values)
