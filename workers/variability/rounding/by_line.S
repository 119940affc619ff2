/* Called around one instruction, with its switch in %rcx; see by_line.py. */
    .weak sweepyard_draw_mxcsr_bits
    .weak sweepyard_begin_rounding, sweepyard_end_rounding
    .hidden sweepyard_begin_rounding, sweepyard_end_rounding
    .text

sweepyard_begin_rounding:
    jrcxz 2f
    pushfq
    .irp register, rax, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    mov sweepyard_draw_mxcsr_bits@GOTPCREL(%rip), %rax
    test %rax, %rax
    jz 1f
    call *%rax
    stmxcsr -8(%rsp)
    or %eax, -8(%rsp)
    ldmxcsr -8(%rsp)
1:  .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rax
    pop %\register
    .endr
    popfq
2:  ret

/* A math function that was called has set the x87's mode too. */
sweepyard_end_rounding:
    jrcxz 1f
    pushfq
    stmxcsr -8(%rsp)
    andl $~0x6000, -8(%rsp)
    ldmxcsr -8(%rsp)
    fnstcw -8(%rsp)
    andw $~0xc00, -8(%rsp)
    fldcw -8(%rsp)
    popfq
1:  ret

    .section .note.GNU-stack, "", @progbits
