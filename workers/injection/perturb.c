/* Linked into an instrumented program, and called only at the sites that are chosen.
 *
 * $SWEEPYARD_INJECT lists "site kind amount" for each. A site, like a line, is given as the place
 * of its switch in the table. It does its harm only if its line is taken from the variant.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char sweepyard_switches[] __attribute__((visibility("hidden")));

static struct perturbation {
    int site;
    char kind;
    double amount;
} *perturbations;
static int count;

__attribute__((constructor(101))) static void read_perturbations(void) {
    const char *text = getenv("SWEEPYARD_INJECT");
    if (!text || !(perturbations = calloc(strlen(text), sizeof *perturbations))) return;
    for (int length;; text += length, count++) {
        struct perturbation *next = &perturbations[count];
        if (sscanf(text, "%d %c %la%n", &next->site, &next->kind, &next->amount, &length) < 3) return;
    }
}

static struct perturbation perturbation_at(int site, int line) {
    sweepyard_switches[site + 1] = 1; /* it has been reached */
    for (int i = 0; i < count && sweepyard_switches[line]; i++)
        if (perturbations[i].site == site) return perturbations[i];
    return (struct perturbation){0};
}

/* `Bits` covers the low end of the number, where its last place is. */
#define PERTURB(name, Real, Bits) \
    __attribute__((weak, visibility("hidden"))) Real name(Real x, int site, int line) { \
        struct perturbation p = perturbation_at(site, line); \
        union { Real real; Bits bits; } both = {x}; \
        switch (p.kind) { \
        case '+': return x + (Real)p.amount; \
        case '-': return x - (Real)p.amount; \
        case '*': return x * (Real)p.amount; \
        case '/': return x / (Real)p.amount; \
        case 'u': both.bits += x - x == 0; break; \
        case 'b': both.bits ^= (Bits)1 << (int)(p.amount * 8 * sizeof(Bits)); break; \
        } \
        return both.real; \
    }

PERTURB(sweepyard_perturb_float, float, unsigned)
PERTURB(sweepyard_perturb_double, double, unsigned long long)
PERTURB(sweepyard_perturb_x86_fp80, long double, unsigned long long)
