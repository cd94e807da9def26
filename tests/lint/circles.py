"""Fails if calls between files go in a circle, or up from a lower layer of the broker.

Usage: circles.py FOLDER OBJECT...

The objects are linked with each other, and lie under FOLDER as their sources lie in the repository.
A file uses another if it names one of that file's functions or variables. A callback that it was
handed does not count."""
import graphlib
import subprocess
import sys
from pathlib import Path

# From the top down. The last is the files that lie beside the folders.
LAYERS = [Path("daemon/broker", name) for name in ["life", "front", "sched", "workers", "."]]

Uses = dict[Path, dict[Path, str]]


def symbols(path: Path, option: str) -> list[str]:
    command = ["nm", "--extern-only", "--format=just-symbols", option, path]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def find_uses(folder: Path, objects: list[Path]) -> Uses:
    """For each source file, the files that it uses, each with one of the names that it takes."""
    sources = {path: path.relative_to(folder).with_suffix(".c") for path in objects}
    owners = {name: sources[path] for path in objects for name in symbols(path, "--defined-only")}
    return {sources[path]: {owners[name]: name for name in symbols(path, "--undefined-only")
                            if name in owners} for path in objects}


def is_upward(user: Path, used: Path) -> bool:
    return (user.parent in LAYERS and used.parent in LAYERS
            and LAYERS.index(used.parent) < LAYERS.index(user.parent))


def find_faults(uses: Uses) -> list[str]:
    faults = [f"{user} calls up to {used} ({name})" for user in uses
              for used, name in uses[user].items() if is_upward(user, used)]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        steps = (f"{user} calls {uses[user][used]} in {used}"
                 for user, used in zip(circle, circle[1:]))
        faults.append(f"a circle: {'; '.join(steps)}")
    return faults


if __name__ == "__main__":
    found = find_faults(find_uses(Path(sys.argv[1]), [Path(word) for word in sys.argv[2:]]))
    sys.exit("\n".join(found) or None)
