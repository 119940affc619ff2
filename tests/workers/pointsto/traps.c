/* Ways in which a function pointer travels. The call on a line marked `reaches` must have that
 * target, and one marked `only` no other while fields are told apart. Run, it names each target. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void (*action)(void);
struct pair { action first, second; };
struct triple { action first, second, third; };

#define TARGET(name) static void name(void) { puts(#name); }
#define TRAP(name) TARGET(name) __attribute__((constructor)) static void try_##name(void)
static void decoy(void) {}
static volatile int one = 1;

static void call_last(int count, ...) {
    va_list list, copy;
    va_start(list, count);
    va_copy(copy, list);
    while (--count) va_arg(copy, int);
    va_arg(copy, action)();  // reaches varargs
}
TRAP(varargs) { call_last(8, 1, 2, 3, 4, 5, 6, 7, varargs); }

static void take_struct(va_list list) { va_arg(list, struct triple).third(); }  // reaches vararg_struct
static void pass_on(int unused, ...) { va_list list; va_start(list, unused); take_struct(list); }
TRAP(vararg_struct) { pass_on(0, (struct triple){0, 0, vararg_struct}); }

static uintptr_t kept;
TRAP(integer) { kept = (uintptr_t)integer; ((action)kept)(); }  // only integer

TRAP(tagged) {
    struct pair pair = {decoy, tagged};
    uintptr_t word = (uintptr_t)&pair | one;
    ((struct pair *)(word & ~(uintptr_t)7))->second();  // reaches tagged
}

TRAP(integer_offset) {
    struct pair pair = {decoy, integer_offset};
    (*(action *)((uintptr_t)&pair + sizeof(action)))();  // only integer_offset
}

static void join_halves(uint32_t high, uint32_t low) { ((action)((uintptr_t)high << 32 | low))(); }  // only halves
TRAP(halves) { join_halves((uintptr_t)halves >> 32, (uintptr_t)halves); }

TRAP(bytewise) {
    struct pair from = {decoy, bytewise}, to;
    for (size_t at = 0; at < sizeof from; at++) ((char *)&to)[at] = ((char *)&from)[at];
    to.second();  // reaches bytewise
}

static void put(unsigned char *to, unsigned char byte) { *to = byte; }
TRAP(byte_by_call) {
    action from = byte_by_call, to;
    unsigned char *source = (void *)&from, *target = (void *)&to;
    for (int left = sizeof to; left--;) put(target++, *source++);
    to();  // only byte_by_call
}

TRAP(unaligned) {
    struct { long header; char bytes[40]; } buffer;
    struct pair from = {decoy, unaligned}, to;
    char *middle = buffer.bytes + 3;
    memcpy(middle + 6, &from, sizeof from);
    memcpy(&to, buffer.bytes + 9, sizeof to);
    to.second();  // reaches unaligned
}

TRAP(packed) {
    struct __attribute__((packed)) { char tag; action run; } from = {1, packed}, to;
    to = from;
    to.run();  // only packed
}

TRAP(as_double) {
    union { action run; double number; } in = {as_double}, out;
    out.number = in.number;
    out.run();  // only as_double
}

TRAP(reallocated) {
    action *table = malloc(sizeof *table);
    table[0] = reallocated;
    table = realloc(table, 100 * sizeof *table);
    table[0]();  // only reallocated
}

static int compare(const void *left, const void *right) {
    (*(const action *)left)();  // only sorted
    return left < right;
}
TRAP(sorted) {
    action both[] = {sorted, sorted};
    qsort(both, 2, sizeof *both, compare);  // only compare
}

static int same(const void *left, const void *right) { return left != right; }
TRAP(in_tree) {
    void *root = NULL;
    action key = in_tree;
    tsearch(&key, &root, same);  // only same
    (**(action **)tfind(&key, &root, same))();  // reaches in_tree
}

TRAP(in_union) {
    union { struct pair pair; action array[2]; } both;
    both.pair.second = in_union;
    both.array[one]();  // reaches in_union
}

TRAP(first_field) {
    struct derived { struct pair base; action more; } derived = {{first_field, decoy}, decoy};
    void *object = &derived;
    ((struct pair *)object)->first();  // only first_field
}

TRAP(other_struct) {
    struct pair *pair = malloc(sizeof *pair);
    pair->first = decoy, pair->second = other_struct;
    ((struct { int a, b; action run; } *)pair)->run();  // only other_struct
}

struct item { action run; long number; struct link { struct link *next; } link; action other; };
static void from_link(struct link *link) {
    ((struct item *)((char *)link - offsetof(struct item, link)))->run();  // only container
}
TRAP(container) { from_link(&(struct item){container, 0, {0}, decoy}.link); }

TRAP(walked) {
    struct triple triple = {decoy, decoy, walked};
    for (action *each = &triple.first; each <= &triple.third; each++) (*each)();  // reaches walked
}

TRAP(from_the_end) {
    struct { action table[2]; long after; } holder = {{decoy, from_the_end}};
    action *end = &holder.table[2 * one];
    end[-1]();  // reaches from_the_end
}

TRAP(struct_hack) {
    struct { long count; action tail[2]; } *list = malloc(64);
    list->tail[4 + one] = struct_hack;
    ((action *)list)[6]();  // reaches struct_hack
}

TRAP(inner_array) {
    struct { action table[3]; action other; } holder = {{decoy, decoy, decoy}, inner_array};
    holder.table[one] = decoy;
    holder.other();  // only inner_array
}

static void by_value(struct triple triple) { triple.third(); }  // only in_memory
TRAP(in_memory) { by_value((struct triple){decoy, decoy, in_memory}); }

static struct pair make_pair(action second) { return (struct pair){decoy, second}; }
TRAP(in_registers) { make_pair(in_registers).second(); }  // only in_registers

static struct triple make_triple(action third) { return (struct triple){decoy, decoy, third}; }
TRAP(returned) { make_triple(returned).third(); }  // only returned

TARGET(initialised)
static struct pair table[] = {{decoy, initialised}, {decoy, initialised}};
static struct { int count; action *slot; } registry = {1, &table[1].second};
__attribute__((constructor)) static void try_table(void) { (*registry.slot)(); }  // only initialised

static void *allocate(size_t size) { void *made = malloc(size); if (!made) abort(); return made; }
TRAP(wrapped) {
    action *ours = allocate(sizeof *ours), *theirs = allocate(sizeof *theirs);
    *ours = wrapped, *theirs = decoy;
    (*ours)();  // only wrapped
}

static void *newest;
static void *remember(size_t size) { return newest = calloc(1, size); }
TRAP(remembered) { *(action *)remember(8) = remembered; (*(action *)newest)(); }  // only remembered

TRAP(heap_array) {
    struct pair *pairs = calloc(one + 3, sizeof *pairs);
    pairs[one].first = decoy, pairs[one].second = heap_array;
    pairs[1].second();  // only heap_array
}

static void *(*copier)(void *, const void *, size_t) = memcpy;
TRAP(library_by_pointer) {
    action from = library_by_pointer, to;
    copier(&to, &from, sizeof to);  // only memcpy
    to();  // reaches library_by_pointer
}

static pthread_key_t key;
static void *in_thread(void *argument) { pthread_setspecific(key, argument); return pthread_getspecific(key); }
TRAP(threaded) {
    pthread_t thread;
    void *result;
    pthread_key_create(&key, NULL);
    pthread_create(&thread, NULL, in_thread, threaded);  // only in_thread
    pthread_join(thread, &result);
    ((action)result)();  // only threaded
}

TRAP(signalled) {
    struct sigaction wanted = {.sa_handler = (void (*)(int))signalled}, before;
    sigaction(SIGUSR1, &wanted, NULL);  // only signalled
    sigaction(SIGUSR1, NULL, &before);
    before.sa_handler(0);  // only signalled
}

static _Atomic(action) slot;
TRAP(atomic) {
    action expected = NULL;
    atomic_compare_exchange_strong(&slot, &expected, atomic);
    atomic_exchange(&slot, NULL)();  // only atomic
}

TRAP(extra_arguments) { ((void (*volatile)(int, int)){(void (*)(int, int))extra_arguments})(1, 2); }  // only extra_arguments

TRAP(in_a_register) {
    action run = decoy;
    run();  // only decoy
    run = in_a_register;
    run();  // only in_a_register
}

TRAP(library_in_a_register) {
    void *(*copy)(void *, const void *, size_t) = memmove;
    action from = library_in_a_register, to;
    copy(&to, &from, sizeof to);  // only memmove
    to();  // only library_in_a_register
}

TARGET(chosen_late)
static action choose(void) { return chosen_late; }
void late(void) __attribute__((ifunc("choose")));
__attribute__((constructor)) static void try_late(void) { late(); }  // only chosen_late

static action identity(action given) { return given; }
TRAP(chained) { action (*volatile pass)(action) = identity; pass(chained)(); }  // reaches chained

TRAP(rounded_up) {
    action *aligned = (action *)(((uintptr_t)malloc(64) + 15) / (16 * one) * (16 * one));
    *aligned = rounded_up;
    (*aligned)();  // only rounded_up
}

TRAP(by_remainder) {
    uintptr_t whole = (uintptr_t)by_remainder;
    ((action)(whole % (UINTPTR_MAX / one)))();  // only by_remainder
}

TRAP(negated) { volatile uintptr_t hidden = -(uintptr_t)negated; ((action)-hidden)(); }  // only negated

TRAP(converted) {
    volatile long double number = 0.5L * (uintptr_t)converted;
    ((action)(uintptr_t)(-number / -0.5L))();  // only converted
}

TRAP(checked_sum) {
    uintptr_t sum;
    if (!__builtin_add_overflow((uintptr_t)checked_sum, one - 1, &sum)) ((action)sum)();  // only checked_sum
}

TRAP(divided) { ((action)ldiv((long)divided, one).quot)(); }  // only divided

static void from_second(action *second) {
    ((struct pair *)((uintptr_t)second - (uintptr_t)&((struct pair *)0)->second))->first();  // reaches own_offsetof
}
TRAP(own_offsetof) { from_second(&(struct pair){own_offsetof, decoy}.second); }

TRAP(by_distance) {
    volatile intptr_t distance = (intptr_t)by_distance - (intptr_t)&kept;
    ((action)((intptr_t)&kept + distance))();  // reaches by_distance
}

static int byte_of(const void *from, int at) { return ((const unsigned char *)from)[at]; }
static void flip(void *to, int at, short bits) { ((char *)to)[at] ^= bits; }
TRAP(narrow) {
    action from = narrow, to = NULL;
    for (size_t at = 0; at < sizeof to; at++) flip(&to, at, byte_of(&from, at));
    to();  // only narrow
}

TRAP(byte_swapped) {
    uint32_t high = htonl((uint64_t)byte_swapped >> 32), low = htonl((uintptr_t)byte_swapped);
    ((action)((uint64_t)ntohl(high) << 32 | ntohl(low)))();  // only byte_swapped
}

#define ENTRY_OF(name) TARGET(name) \
    __attribute__((used, section("entries"))) static const struct pair entry_##name = {decoy, name};
ENTRY_OF(in_section)
extern const struct pair __start_entries[], __stop_entries[];
__attribute__((constructor)) static void try_section(void) {
    for (const struct pair *each = __start_entries; each < __stop_entries; each++) each->second();  // only in_section
}

static const struct { action run; char page[1 << 16]; } sealed __attribute__((aligned(1 << 16))) = {decoy};
static void patch(action volatile *slot, action run) { *slot = run; }
TRAP(unsealed) {
    mprotect((void *)&sealed, sizeof sealed.run, PROT_READ | PROT_WRITE);
    action *volatile slot = (action *)&sealed.run;
    patch(slot, unsealed);
    (*slot)();  // reaches unsealed
}

static void if_given(int is_given, action run) { if (is_given) run(); }
TRAP(no_prototype) {
    void (*volatile old)() = if_given;
    old(0);  // only if_given
    no_prototype();
}

TRAP(jumped_back) {
    static jmp_buf start;
    action run = decoy;
    if (setjmp(start)) return run();  // reaches jumped_back
    run = jumped_back;
    longjmp(start, 1);
}

TRAP(hashed) {
    hcreate(1);
    hsearch((ENTRY){"key", hashed}, ENTER);
    ((action)hsearch((ENTRY){"key"}, FIND)->data)();  // reaches hashed
}

TRAP(queued) {
    struct node { struct node *next, *before; action run; } head = {0}, last = {.run = queued};
    insque(&last, &head);
    head.next->run();  // only queued
}

static void on_signal(int number, siginfo_t *about, void *context) { ((action)about->si_ptr)(); }  // reaches sent
TRAP(sent) {
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    sigqueue(getpid(), SIGUSR2, (union sigval){.sival_ptr = sent});
}

static int on_close(void *cookie) { ((action)cookie)(); return 0; }  // only in_cookie
TRAP(in_cookie) { fclose(fopencookie(in_cookie, "w", (cookie_io_functions_t){.close = on_close})); }

TRAP(by_pointer_difference) {
    static struct pair base, far = {by_pointer_difference};
    long distance = (char *)&far - (char *)&base;
    ((struct pair *)((char *)&base + distance))->first();  // only by_pointer_difference
}

TRAP(same_place_in_another) {
    action from[2] = {decoy, decoy}, to[2] = {same_place_in_another, same_place_in_another};
    action *place = from + one;
    to[place - from]();  // only same_place_in_another
}

TRAP(piped) {
    int ends[2];
    action sent = piped, received;
    if (!pipe(ends) && write(ends[1], &sent, 8) && read(ends[0], &received, 8)) received();  // reaches piped
}

TRAP(as_text) {
    char text[32];
    action parsed;
    sprintf(text, "%p", as_text);
    sscanf(text, "%p", &parsed);
    parsed();  // only as_text
}

TRAP(by_comparisons) {
    uintptr_t rebuilt = 0;
    for (int bit = 0; bit < 64; bit++) if ((uintptr_t)by_comparisons >> bit & one) rebuilt += 1ul << bit;
    ((action)rebuilt)();  // only by_comparisons
}

TRAP(by_search) {
    uintptr_t found = 0;
    for (uintptr_t step = (uintptr_t)one << 62; step; step /= 2) if (found + step <= (uintptr_t)by_search) found += step;
    ((action)found)();  // reaches by_search
}

static void set_first(struct pair *pair, action run) { pair->first = run; }
TRAP(own_context) {
    struct pair ours, theirs;
    set_first(&ours, own_context);
    set_first(&theirs, decoy);
    ours.first();  // only own_context
}

static action odd(action run, int n);
static action even(action run, int n) { return n ? odd(run, n - 1) : run; }
static action odd(action run, int n) { return even(run, n); }
TRAP(mutual_recursion) { even(mutual_recursion, one)(); }  // only mutual_recursion

static char *volatile no_base;
static uintptr_t far;
TRAP(null_base) { far = (uintptr_t)null_base; ((action)(no_base + far))(); }  // reaches null_base

TRAP(past_an_array) {
    int ends[2];
    struct { char tag[8]; action run; } sent, received;
    sent.run = past_an_array;
    if (!pipe(ends) && write(ends[1], sent.tag, 16) && read(ends[0], received.tag, 16)) received.run();  // reaches past_an_array
}

int main(void) { return 0; }
