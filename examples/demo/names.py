"""Finds Unicode characters by the words of their names."""
import brood

# This part runs once, in the master. Every worker shares what it builds.
names: dict[int, str] = {}
codes_by_word: dict[str, set[int]] = {}
for row in brood.rows("char"):
    if not row["name"].startswith("<"):  # a control character or the end of a range
        code = int(row["code"], 16)
        names[code] = row["name"]
        for word in row["name"].split():
            codes_by_word.setdefault(word, set()).add(code)


@brood.job
def search(words: str, limit: int = 5) -> list[str]:
    """The first characters whose names have all of the words."""
    matches = [codes_by_word.get(word, set()) for word in words.upper().split()]
    codes = sorted(set.intersection(*matches)) if matches else []
    return [f"{chr(code)} U+{code:04X} {names[code]}" for code in codes[:limit]]
