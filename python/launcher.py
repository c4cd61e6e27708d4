#!/usr/bin/env python
"""The `granary` command. It imports no NumPy, which would double a warm build's time."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("granary")
assert package and package.origin
# Python ignores these signals, and the program would inherit that setting.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "prefix/bin/granary"), sys.argv)
