"""What the units keep from a daemon, and from its clients."""
import errno
import shutil
from pathlib import Path

import pytest
from harness import Wire
from installed import run
from probe import is_error


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_it_runs_unprivileged_with_little_exposure(services, record_property, tenant):
    service = services(tenant).configure().start()
    report = run("systemd-analyze", "security", "--threshold=20", f"{service.name}.service")
    record_property("exposure", report.splitlines()[-1])
    process = Path("/proc", service.show("MainPID"))
    assert process.owner() == service.user
    assert "CapBnd:\t0000000000000000\n" in (process / "status").read_text()

    assert service.ping_as("nobody", service.user) == "PONG"
    assert "Permission denied" in service.ping_as("nobody", "nogroup")
    assert service.control.stat().st_mode & 0o777 == 0o600


def test_a_sandboxed_pool_runs_inside_the_unit(service):
    service.configure(extra="[pool:jail]\nlisten = /run/brood/jail.sock\nsandbox = yes\n").start()
    assert service.wire().call("open", "/etc/passwd") == 0
    jail = Wire("/run/brood/jail.sock")
    assert jail.call("say", "hello") == "hello"
    assert is_error(jail.call("open", "/etc/passwd"), "CRASHED", "the sandbox forbids")


def test_the_unit_lets_a_sandbox_learn_and_have_files(service):
    service.configure(extra="[pool:jail]\nlisten = /run/brood/jail.sock\nsandbox = yes\n"
                      "sandbox_read = /etc/passwd\nsandbox_scratch = yes\n"
                      "[pool:pupil]\nlisten = /run/brood/pupil.sock\nsandbox = learn\n").start()
    jail = Wire("/run/brood/jail.sock")
    assert jail.call("open", "/etc/passwd") == 0
    assert jail.call("open", "/etc/group") == errno.EACCES
    assert Wire("/run/brood/pupil.sock").call("open", "/etc/group") == 0


def test_a_tenant_reads_its_own_data_and_not_its_neighbours(services):
    acme, rival = (services(name).configure().start() for name in ("acme", "rival"))
    data = Path("/srv/acme.csv")
    data.touch(0o640)
    shutil.chown(data, group=acme.user)
    assert acme.wire().call("open", data) == 0
    assert rival.wire().call("open", data) == errno.EACCES
    assert "Permission denied" in acme.ping_as(rival.user, rival.user)
    assert acme.systemctl("reload") == 0
    assert "reloads: 1 good" in run("brood", "status", "-c", acme.ini)
    assert rival.status()["generation"] == 1


def test_sockets_can_be_given_to_another_group(service):
    service.configure(extra="[pool:web]\nlisten = /run/brood/web.sock\nlisten_group = www-data\n")
    service.override("socket", SocketGroup="www-data").override(SupplementaryGroups="www-data")
    service.start()
    assert service.socket.group() == service.socket.with_name("web.sock").group() == "www-data"
    assert service.ping_as("www-data", "www-data") == "PONG"
