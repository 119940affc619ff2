/* Linked into a program that was compiled with -fsanitize-coverage=trace-pc, which calls this at
 * each basic block. It does nothing unless preload/rounding.c is there.
 */
void sweepyard_enter_block(void) __attribute__((weak));

__attribute__((weak, visibility("hidden"))) void __sanitizer_cov_trace_pc(void) {
    if (sweepyard_enter_block) sweepyard_enter_block();
}
