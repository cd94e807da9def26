"""The package, from its installation to its removal."""
from pathlib import Path

from installed import check_builds_the_example_module, check_serves_a_table, run
from service import EXAMPLES, PACKAGE, Service


def check_make_install_can_stand_in(plain):
    run("sh", "-ec", """userdel brood
                        cp -r /mnt/installed/usr/local /usr
                        systemd-sysusers
                        install -D -m 644 /usr/local/share/brood/brood.ini /etc/brood/brood.ini
                        systemctl enable --now brood""")
    assert "path=/usr/local/bin/brood" in plain.show("ExecStart")
    assert plain.ping_as("brood", "brood") == "PONG"
    run("systemctl", "disable", "--now", *plain.units)
    run("rm", "-r", plain.ini, *Path("/usr/local").iterdir())


def test_it_comes_and_goes_with_its_services():
    tenant = Service("leaving").configure().start()
    plain = Service().configure().start()
    run("python3", "-c", "import brood; assert brood.job(len) is len")
    run("dpkg", "--purge", "brood")
    assert not Path("/usr/lib/brood").exists()
    assert [plain.show("MainPID"), tenant.show("MainPID")] == ["0", "0"]
    assert "Connection refused" in tenant.ping_as("root", "root")
    assert not plain.ini.exists()

    try:
        check_make_install_can_stand_in(plain)
    finally:
        run("dpkg", "--install", PACKAGE)
    assert [plain.show("ActiveState"), plain.show("UnitFileState")] == ["active", "enabled"]
    assert run("brood", "call", "-s", plain.socket, "checksum", "hello").startswith("2cf24dba5fb0")
    assert "is serving" in run("brood", "status")


def test_the_sample_makes_a_tenant(services):
    tenant = services("acme")
    sample = Path("/usr/share/brood/brood.ini").read_text()
    tenant.ini.write_text(sample.replace("/run/brood/", "/run/brood-acme/"))
    run("systemctl", "enable", "--now", "brood@acme")
    assert "/run/brood-acme/main.sock" in run("brood", "status", "-c", tenant.ini)


def test_it_serves_a_table(tmp_path):
    check_serves_a_table(tmp_path)


def test_it_builds_the_example_module(tmp_path):
    check_builds_the_example_module(EXAMPLES, tmp_path)


def test_haproxy_runs_in_front_of_three_tenants(services):
    for name in "abc":
        services(name).configure().override("socket", SocketGroup="haproxy").start()
    run("sh", "-ec", """./make-certificates /etc/haproxy/brood localhost
                        cat haproxy.cfg local.cfg >/etc/haproxy/haproxy.cfg
                        systemctl restart haproxy""", cwd=EXAMPLES / "haproxy")
    try:
        assert run("redis-cli", "-p", 6380, "--tls", "--cacert", "ca.crt",
                   "--cert", "client.pem", "--key", "client.pem", "PING",
                   cwd="/etc/haproxy/brood") == "PONG\n"
    finally:
        run("systemctl", "stop", "haproxy")
