"""Files that are sent by their descriptors."""
import random

from datasets import pool
from harness import BROOD
from measure import MIB, OUTPUT, SECONDS, SHELL, benchmark, scaled, timed
from servers import memory_of, start_brood

MARKER = b"<the marker>"
SIZES = {1 << 10: 1000, 16 << 10: 700, 256 << 10: 250, 4 * MIB: 40, 64 * MIB: 4, 1024 * MIB: 1}


def write_files(folder):
    """Returns each file's path, size and number of markers, in a seeded order."""
    chance = random.Random(1)
    block, files = chance.randbytes(MIB), []
    for size in (scaled(size) for size, count in SIZES.items() for _ in range(count)):
        path, markers = folder / str(len(files)), chance.randrange(3)
        with open(path, "wb") as file:
            file.writelines(block[:size - at] for at in range(0, size, MIB))
            file.write(MARKER * markers)
        files.append((path, size, markers))
    chance.shuffle(files)
    return files


@benchmark
def folder(bench):
    """A folder of mixed sizes

    1,995 cached files, from 1 KiB to 1 GiB and 1.5 GiB in all, are searched for a marker, and every
    count is checked. brood has two sandboxed workers. `xargs -P2 -n1` starts a C program with the
    same search for each file; it has nothing to load, which is its best case."""
    files = write_files(bench.folder())
    daemon = start_brood(bench, f"[module:search]\npath = {OUTPUT}/search.so\n"
                         + pool(workers=2, sandbox="yes"))
    commands = {"brood": [BROOD, "call", "-s", daemon.socket, "--files", "--echo", "search"],
                "xargs": ["xargs", "-P2", "-n1", OUTPUT / "search"]}

    def trial(command, chosen):
        def run():
            seconds, output = timed(command, input="".join(f"{path}\n" for path, _, _ in chosen))
            assert sorted(output.splitlines()) == sorted(f"{path}\t{n}" for path, _, n in chosen)
            return {SECONDS: seconds}
        return run

    cases = {"All files": files,
             "Up to 256 KiB": [file for file in files if file[1] <= scaled(256 << 10)],
             "From 64 MiB": [file for file in files if file[1] >= scaled(64 * MIB)]}
    for case, chosen in cases.items():
        bench.compare(case, {name: trial(command, chosen) for name, command in commands.items()})
    bench.feature("Shell: `--files`", SHELL, SECONDS, "Up to 256 KiB", "From 64 MiB")
    bench.target("`brood call --files`, times faster than `xargs -P`",
                 bench.ratio(SECONDS, "All files", "xargs", "brood"), at_least=1)
    bench.target("Peak MiB of the broker", memory_of(daemon.process.pid, "VmHWM") / MIB, at_most=32)
