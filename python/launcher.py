#!/usr/bin/env python
"""The `granary` command. Importing the package would import NumPy, and double a warm build."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("granary")
assert package and package.origin
# Python ignores these, and a program would inherit that.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "prefix/bin/granary"), sys.argv)
