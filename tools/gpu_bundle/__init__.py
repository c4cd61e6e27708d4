"""The bundle that checks and times compiled models on a GPU. Run tools/gpu_check."""
