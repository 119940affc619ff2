/* All of this program's memory is one object, so every pointer in it may hold every function, and
 * only types tell the calls apart. Each call's comment names its target. */
#include <stdio.h>
#include <string.h>

#define TARGET(result, name, ...) static result name(__VA_ARGS__) { return puts(#name); }
#define NEW(type) ((struct type *)take(sizeof(struct type)))

static char arena[4096] __attribute__((aligned(16)));
static void *take(size_t size) {
    static size_t used;
    return arena + (used += size) - size;
}

/* With these, a pointer holds too many functions to have been cast from just any. */
#define ONE(n) static void filler##n(double used) { printf("%f", used); }
#define NAME(n) filler##n,
#define EIGHT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define ALL(F) EIGHT(F, 0) EIGHT(F, 1) EIGHT(F, 2) EIGHT(F, 3) EIGHT(F, 4) EIGHT(F, 5) EIGHT(F, 6) EIGHT(F, 7)
ALL(ONE)
static void (*const fillers[])(double) = {ALL(NAME)};
struct filled { char a[96]; void (*run)(double); };

/* Its arguments would arrive at every call, and no cast brings it to any. */
TARGET(char, plain, void)
struct plain { int a, b, c, d, e, f, g, h, i, j; char (*run)(void); };

TARGET(short, by_name, void)
struct by_name { int tag; int (*run)(int); };

TARGET(int, moved, void)
struct source { int tag[3]; int (*run)(void); };
struct sink { char *name; long tag[8]; int (*run)(int, int); };
static void move(struct sink *to, struct source *from) { to->run = (int (*)(int, int))from->run; }

TARGET(long, punned, void)
struct inner { char *name; long (*run)(void); };
struct outer { char *first, *second; struct inner inner; };
struct flat { char *first, *second, *name; int (*run)(int, int, int); };

TARGET(float, callback, void)
struct visitor { char *a; long b, c, d, e, f; void (*each)(float (*)(void), int); };
static void each(int (*visit)(long)) { visit(1); }  // callback

TARGET(double, by_address, void)
struct addressed { long a[8]; double (*run)(void); };
static void call_at(void *place) { (*(int (**)(char))place)(1); }  // by_address

int main(void) {
    NEW(filled)->run = fillers[arena[0]];

    struct plain *first = NEW(plain);
    first->run = plain;
    first->run();  // plain

    struct by_name *second = NEW(by_name);
    second->run = (int (*)(int))by_name;
    second->run(1);  // by_name

    struct source *source = NEW(source), *copy = NEW(source);
    struct sink *sink = NEW(sink);
    source->run = moved;
    *copy = *source;
    move(sink, copy);
    sink->run(1, 2);  // moved

    struct outer *outer = NEW(outer);
    struct flat *flat = NEW(flat);
    outer->inner.run = punned;
    memcpy(flat, outer, sizeof *flat);
    flat->run(1, 2, 3);  // punned

    struct visitor *visitor = NEW(visitor);
    visitor->each = (void (*)(float (*)(void), int))each;
    visitor->each(callback, 0);  // each

    struct addressed *addressed = NEW(addressed);
    addressed->run = by_address;
    call_at(&addressed->run);
}
