"""Random ONNX graphs, on which Granary must agree with ONNX Runtime. Run tests/checks/fuzz_graphs.

A graph grows by *steps*: functions that add a few nodes after a given value, and return the result.
To cover another operator, add a step to the STEPS of the module that suits it.
"""
