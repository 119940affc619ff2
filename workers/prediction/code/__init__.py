"""The program as the analysis reads it: LLVM IR, copied into plain objects."""
