"""Kind `sparse`: irregular kernels on matrices, in several data layouts, under each variant."""
