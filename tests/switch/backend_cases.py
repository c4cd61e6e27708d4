"""Runs ONNX's own test runner on granary.backend, for the operator cases that our harness passes."""

import sys
import unittest
import warnings

import granary.backend
from onnx.backend.test import BackendTest

from benchmarks.harness.command import ROOT

EXCEPTIONS = ROOT / "tests/conformance/exceptions.txt"


def main() -> int:
    exceptions = dict(line.split(" ", 1) for line in EXCEPTIONS.read_text().splitlines())
    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        cases = BackendTest(granary.backend, __name__).test_cases["OnnxBackendNodeModelTest"]
    names = [
        name
        for name in unittest.defaultTestLoader.getTestCaseNames(cases)
        if name.endswith("_cpu")
        and exceptions.get(name.removesuffix("_cpu"), "needs --bind").startswith("needs --bind")
    ]
    result = unittest.TextTestRunner().run(
        unittest.TestSuite(map(cases, names[:: int(sys.argv[1])]))
    )
    return 0 if result.wasSuccessful() and result.testsRun and not result.skipped else 1


if __name__ == "__main__":
    sys.exit(main())
