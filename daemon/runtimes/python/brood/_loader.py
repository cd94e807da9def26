"""Runs a section's script, much as `python` would."""
import importlib.machinery
import importlib.util
import os
import sys
import time
from typing import Any


def distrust_fresh_sources() -> None:
    """Python knows that cached bytecode is stale by the source's size and its time in whole
    seconds. So none is cached for a file that may yet change within the same second, or a reload
    could run the old code."""
    loader = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if abs(time.time() - os.stat(self.path).st_mtime) > 2:
            write(self, path, data, **options)

    setattr(loader, "set_data", set_data)


def search_first(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def run_script(path: str) -> None:
    """The script is a module named after its file, so what it has under
    `if __name__ == "__main__"` does not run, and its classes can be pickled."""
    search_first(os.path.dirname(path))
    name = os.path.splitext(os.path.basename(path))[0].replace(".", "_")
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == path:
            return
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.argv[0] = path
    exec(loader.source_to_code(loader.get_data(path), path), module.__dict__)
