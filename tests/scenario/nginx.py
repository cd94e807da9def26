"""Debian's nginx on loopback, with the shipped example."""
import contextlib
import tempfile
from pathlib import Path

from harness import BUILD, ROOT
from web import free_port, server

PROGRAM = BUILD / "unpacked/nginx/usr/sbin/nginx"


@contextlib.contextmanager
def nginx(upstream, is_version_0=False):
    """Yields its port. Only the example's addresses change, unless it is to speak HTTP/1.0."""
    port, text = free_port(), (ROOT / "examples/nginx/brood.conf").read_text()
    for old, new in [("listen 80;", f"listen 127.0.0.1:{port};"),
                     ("unix:/run/brood/web.sock",
                      f"127.0.0.1:{upstream}" if isinstance(upstream, int) else f"unix:{upstream}"),
                     *[("proxy_http_version 1.1;", "")] * is_version_0]:
        assert old in text
        text = text.replace(old, new)
    with tempfile.TemporaryDirectory(prefix="brood-test-") as folder:
        places = "".join(f"{kind}_temp_path {kind};\n"
                         for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        Path(folder, "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; error_log stderr; events {}\n"
            f"http {{ access_log off;\n{places}{text}}}\n")
        with server(port, PROGRAM, "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
            yield port
