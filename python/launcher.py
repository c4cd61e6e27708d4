#!/usr/bin/env python
"""The `granary` command. It seldom imports NumPy, which would double a warm build's time."""

import os
import signal
import sys
from importlib.util import find_spec

if sys.argv[1:2] == ["verify"] and any(word.startswith("--onnxruntime") for word in sys.argv):
    from granary._verify import main

    sys.exit(main(sys.argv[2:]))

package = find_spec("granary")
assert package and package.origin
# Python ignores these signals, and the program would inherit that setting.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "prefix/bin/granary"), sys.argv)
