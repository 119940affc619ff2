# If one operation of the shock solver went wrong, would its test show it, and would we find it?
name: shock-injections
kind: inject
program:
  sources: ["src/*.c"]
tests:
  blast: ${exe} blast 40
timeout: 1s                    # a wrong time step can keep it from ever ending
baseline: clang -O2
sample: 40                     # with none, four injections at every operation
