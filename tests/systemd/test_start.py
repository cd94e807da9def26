"""Child start on Debian's kernel, inside the units' sandbox."""
import os
from statistics import median

from harness import MODULES, wait_for

MIB = 1 << 20
SIZES = (0, 500, 2000)
CHILDREN = 41


def next_child(service):
    """Uses up the pool's worker, and returns the status of the one that replaces it."""
    def successor():
        workers = service.status()["pools"][0]["workers"]
        return len(workers) == 1 and workers[0]["state"] == "idle" and not workers[0]["jobs"] and (
            workers[0])

    assert service.wire().call("touch", 100, 1) == "pristine"
    return wait_for(successor)


def test_lazy_start_does_not_grow_with_the_dataset(services, record_property):
    daemons = {mib: services(f"mib{mib}") for mib in SIZES}
    for mib, service in daemons.items():
        service.configure({"mib": mib}, workers=1, max_jobs=1)
        service.ini.write_text(service.ini.read_text().replace(
            str(MODULES / "probe.so"), str(MODULES / "work.so")))
        service.start()
    rounds = [{mib: next_child(daemons[mib]) for mib in SIZES} for _ in range(CHILDREN)]
    typical = {mib: {key: median(children[mib][key] for children in rounds)
                     for key in ("start_us", "fork_us", "start_faults", "private_bytes")}
               for mib in SIZES}

    for mib, child in typical.items():
        master = daemons[mib].status()["master"]
        record_property(f"{mib} MiB on Linux {os.uname().release}",
                        {**child, "huge_mib": master["huge_bytes"] // MIB})
        assert master["shared_bytes"] >= master["huge_bytes"] >= mib * MIB
    for child in typical.values():
        assert child["start_us"] <= 1.5 * typical[0]["start_us"], typical
        assert child["private_bytes"] <= MIB
