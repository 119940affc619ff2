"""Which values the lanes of a warp agree on.

After Sampaio, Martins, Collange and Pereira, "Divergence Analysis with Affine Constraints",
SBAC-PAD 2012. Read in this order: graph, ssa, threads, values, arithmetic, transfer, gating, solve.
"""
