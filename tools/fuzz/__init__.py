"""Random ONNX graphs, on which Granary must agree with ONNX Runtime. Run tools/fuzz_graphs."""
