"""`brood status --prometheus`, as Prometheus's own checker reads it."""
import subprocess

from harness import BUILD, wait_for
from probe import ini, is_error, write

PROMTOOL = BUILD / "unpacked/prometheus/usr/bin/promtool"
EXTRA = ("[table:pets]\nfile = pets.csv\nkey = name\n"
         "[pool:other]\nlisten = other.sock\nworkers = 1\n")


def checked_samples(daemon):
    text = daemon.command("status", "--prometheus", check=True).stdout
    result = subprocess.run([PROMTOOL, "check", "metrics"], input=text, capture_output=True,
                            text=True)
    assert result.returncode == 0, result.stderr
    return {name: float(value) for name, value in (
        line.split() for line in text.splitlines() if not line.startswith("#"))}


def test_metrics_pass_promtool_while_building_and_while_serving(daemon):
    write(daemon, "pets.csv", "name,legs\ncat,4\nhen,2")
    daemon.start(ini({"build_gate": "built"}, extra=EXTRA), wait=False)
    wait_for(lambda: daemon.command("status").returncode == 0)
    assert checked_samples(daemon)["brood_serving"] == 0

    write(daemon, "built")
    daemon.wait_for_log("is serving")
    wire = daemon.wire()
    assert wire.pipeline([("hget", "pets:hen", "legs")] * 5) == ["2"] * 5
    assert is_error(wire.call("bad", "tag", "exit"), "CRASHED")
    assert checked_samples(daemon).items() >= {
        "brood_serving": 1,
        'brood_table_rows{table="pets"}': 2,
        'brood_jobs_total{pool="main",outcome="ok"}': 5,
        'brood_jobs_total{pool="main",outcome="crashed"}': 1,
        'brood_job_duration_seconds_bucket{pool="main",le="+Inf"}': 6,
        'brood_workers{pool="other",state="idle"}': 1}.items()
