"""The one way into a program's LLVM IR. `emit` gets it from a build, and gives it back to be
compiled; `module` rewrites it as text.

To analyse it, `library` finds LLVM's C API, `reader` parses and links, and `values`, `layout` and
`debug` are what one then walks.
"""
