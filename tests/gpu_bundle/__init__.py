"""The bundle that checks and times compiled models on a GPU. Run tests/checks/gpu_check."""
