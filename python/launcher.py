#!python
"""A wheel's `dwell` command, which starts the program that lies in the package."""

import importlib.util
import os
import signal
import sys

# Importing the package would load NumPy, which takes longer than most runs.
package = importlib.util.find_spec("dwell")
if package is None or package.origin is None:
    sys.exit(f"dwell: {sys.executable} does not find the package; install it again")

# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(package.origin.removesuffix("__init__.py") + "bin/dwell", sys.argv)
