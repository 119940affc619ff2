"""The compiled, multi-threaded solver, and the offline merging that the GPU's start from too."""
