"""Random ONNX graphs, on which Granary must agree with ONNX Runtime. Run tests/checks/fuzz_graphs."""
