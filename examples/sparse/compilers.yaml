# gcc against clang, on all nine kernels in every layout. No matrix is named, so two small ones are
# generated.
kind: sparse
baseline: gcc -O2
variants: [clang -O2]
timing: {budget: 500ms}
