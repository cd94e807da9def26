"""The package's units, as an operator drives them in the guest."""
import json
import shutil
import subprocess
import time
from pathlib import Path

import probe
from harness import Wire
from installed import run

PACKAGE = "/mnt/brood.deb"
EXAMPLES = Path("/usr/share/doc/brood/examples")


class Service:
    """brood.service, or a tenant's instance of the template."""

    def __init__(self, tenant=None):
        self.name = f"brood@{tenant}" if tenant else "brood"
        self.user = self.name.replace("@", "-")
        self.units = [f"{self.name}.socket", f"{self.name}.service"]
        self.ini = Path(f"/etc/brood/{tenant or 'brood'}.ini")
        self.socket = Path(f"/run/{self.user}/main.sock")
        self.control = self.socket.with_name("control.sock")
        self.drop_ins = []
        if tenant:
            run("systemd-sysusers", "--inline", f"u {self.user}")
        self.since = f"@{time.time():.6f}"

    def configure(self, module=None, **pool):
        self.ini.write_text(
            probe.ini(module, {"control": self.control}, listen=self.socket, **pool))
        return self

    def serve(self, sections, daemon=None, **pool):
        """Writes an ini file with these sections in place of the probe."""
        self.ini.write_text(
            f"[daemon]\n{probe.settings({'control': self.control, **(daemon or {})})}{sections}"
            f"[pool:main]\n{probe.settings({'listen': self.socket, 'workers': 1, **pool})}")
        return self

    def drop_in(self, kind, name, text):
        folder = Path(f"/run/systemd/system/{self.name}.{kind}.d")
        folder.mkdir(exist_ok=True)
        self.drop_ins.append(folder)
        (folder / name).write_text(text)
        run("systemctl", "daemon-reload")
        return self

    def override(self, kind="service", **settings):
        return self.drop_in(kind, "test.conf", f"[{kind.title()}]\n{probe.settings(settings)}")

    def as_application(self):
        shipped = Path("/usr/share/brood/application.conf")
        return self.drop_in("service", shipped.name, shipped.read_text())

    def systemctl(self, verb, *options):
        """Returns the exit status."""
        return subprocess.run(["systemctl", verb, *options, self.name]).returncode

    def start(self):
        assert self.systemctl("start") == 0
        return self

    def show(self, key):
        return run("systemctl", "show", "-P", key, self.name).strip()

    def wire(self):
        return Wire(self.socket)

    def status(self):
        return json.loads(Wire(self.control).call("STATUS"))

    def journal(self, *options):
        run("journalctl", "--sync")
        return run("journalctl", "-u", self.name, "-o", "cat", "--since", self.since, *options)

    def ping_as(self, user, group):
        return subprocess.run(["redis-cli", "-s", self.socket, "PING"], user=user, group=group,
                              extra_groups=[], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True).stdout.strip()

    def clear(self):
        """Leaves the units stopped and as they were installed."""
        subprocess.run(["systemctl", "stop", *self.units])
        subprocess.run(["systemctl", "reset-failed", *self.units], capture_output=True)
        for folder in (*self.drop_ins, self.socket.parent):
            shutil.rmtree(folder, ignore_errors=True)
        if self.drop_ins:
            run("systemctl", "daemon-reload")
