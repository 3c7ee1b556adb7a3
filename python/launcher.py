#!python
"""A wheel's `dwell` command, which starts the program that lies in the package."""

import importlib.util
import os
import signal
import sys

# Importing the package would load NumPy, which takes longer than most runs.
package = importlib.util.find_spec("dwell")
# An editable install has two folders, and PYTHONPATH may put a copy without the program first.
folders = list((package and package.submodule_search_locations) or [])
folders += [f"{entry}/dwell" for entry in sys.path if entry]
programs = [f"{folder}/bin/dwell" for folder in folders]
program = next((each for each in programs if os.access(each, os.X_OK)), None)
if program is None:
    sys.exit(f"dwell: {sys.executable} does not find the package's program; install it again")

# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(program, sys.argv)
