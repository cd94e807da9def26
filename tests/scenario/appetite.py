"""Daemons that serve modules/appetite.c beside the probe."""
from harness import MODULES
from probe import ini, settings


def hungry_ini(module=None, daemon=None, **pool):
    section = f"[module:appetite]\npath = {MODULES}/appetite.so\n{settings(module or {})}"
    return ini(None, daemon, extra=section, **pool)
