"""The script that brood runs the user's Python on, to make a master of it."""
import os
import sys

if __name__ == "__main__":
    # The daemon's own package must be the one that is loaded, whatever else is installed.
    sys.path[:0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.dirname(__file__))]
    setattr(sys, "_brood_master", True)
    from brood import _host

    # The processes that multiprocessing spawns get this path, and need the package too. They would
    # also run this file, if they knew of it.
    sys.path.append(sys.path.pop(0))
    del globals()["__file__"]
    _host.main()
