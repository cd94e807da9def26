"""The PHP package, and the Laravel example as it is installed."""
import json
import re

from installed import run
from phps import Visitor
from service import EXAMPLES


def test_laravel_runs_under_the_unit_with_its_drop_in(service):
    service.serve(f"[php:guestbook]\nscript = {EXAMPLES}/laravel/public/worker.php\nwarm_up = /\n",
                  application="guestbook")
    assert "Install the package php8.2-brood" in run(
        "sh", "-c", f"! brood check -c {service.ini} 2>&1")
    run("dpkg", "--install", "/mnt/php-brood.deb")
    try:
        service.as_application().override(Environment=f"APP_KEY={'k' * 32}").start()
        guest = Visitor(service.socket)
        token = re.search(rb'name="_token" value="(\w+)"', guest.ask("/").body)[1].decode()
        for path, fields in ("/login", {"name": "Ann"}), ("/entries", {"text": "Lovely"}):
            assert guest.ask(path, json.dumps({"_token": token, **fields}).encode(),
                             Content_Type="application/json").status == 302
        page = guest.ask("/").body.decode()
        assert "Hello, Ann" in page and "visit 2" in page and "<li>Lovely</li>" in page
        assert b"Hello, stranger" in Visitor(service.socket).ask("/").body
        assert service.systemctl("reload") == 0
        assert b"visit 3" in guest.ask("/").body
        assert "warning" not in service.journal().lower()
    finally:
        run("dpkg", "--purge", "php8.2-brood")
