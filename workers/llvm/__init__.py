"""The one way into a program's LLVM IR. `emit` gets it from a build, and gives it back to be
compiled; `module` reads and rewrites it."""
