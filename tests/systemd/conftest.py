"""These tests change the system that they run on, so `make test-systemd` runs them in a guest."""
from pathlib import Path

import pytest
from installed import run
from service import PACKAGE, Service


@pytest.fixture(scope="session", autouse=True)
def package():
    if "systemd.unit=guest.service" not in Path("/proc/cmdline").read_text():
        pytest.exit("these tests run only under `make test-systemd`")
    run("dpkg", "--install", PACKAGE)


@pytest.fixture
def services():
    """Makes Services, which start out stopped and are cleared away afterwards."""
    made = []

    def make(tenant=None):
        made.append(Service(tenant))
        made[-1].clear()
        return made[-1]

    yield make
    for service in made:
        print(service.journal("-n", "40"))
        service.clear()


@pytest.fixture
def service(services):
    return services()


def pytest_terminal_summary(terminalreporter):
    """Shows the figures that tests have recorded."""
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.line(f"{name}: {value}")
