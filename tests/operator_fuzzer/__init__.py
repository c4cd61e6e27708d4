"""Random nodes, on which Granary must agree with ONNX Runtime. Run tests/checks/fuzz_operators.

The operators outside ONNX's standard domain have few cases of their own, or none, so ONNX Runtime
is their reference. A *generator* draws one node: its attributes, its optional inputs and outputs,
and their values. To cover another operator, add one to the GENERATORS of a module in `families`.
"""
