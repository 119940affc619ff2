"""What is assumed of callers, libraries and casts that the analysis cannot see."""

from tests.workers.pointsto.test_answers import targets
from workers.pointsto.analysis import Options

CASTS = """static int exact(void *p) { return !p; } static void fewer(void) {}
    static long wider(void *p) { return !p; } static int floating(double d) { return d; }

    struct mixed { int (*run)(void *); long (*other)(void *); int (*real)(double); };
    static struct mixed all[] = {{exact, wider, floating}, {(int (*)(void *))fewer}};
    int main(int count, char **words) {
        return (&all->run)[count](words); }"""


def test_the_callers_of_a_library_may_pass_anything_that_they_can_reach(analysed):
    analysis = analysed("""static double own[4], shown[4];
        static void clear(double *hidden) {}
        double *show(void) { clear(own); return shown; }
        void scale(double *to, const double *from, void (*done)(void)) { done(); }
        void finish(void) {}
        static double passed[4]; __attribute__((weak)) void hook(double *to_caller) {}
        void start(void) { hook(passed); }""")
    assert analysis.may_alias("to", "from")
    assert analysis.may_alias("to", "shown")
    assert analysis.may_alias("to", "passed")
    assert not analysis.may_alias("to", "hidden")
    (call,) = analysis.indirect_calls()
    assert (call.targets, call.external) == (["finish", "hook", "show", "start"], True)
    assert analysis.assumptions()[0].kind == "library"
    assert analysis.dead_functions() == []


def test_functions_that_share_a_buffer_alias(analysed):
    analysis = analysed("""#include <string.h>
        #include <time.h>
        int main(void) { time_t t;
            void *utc = gmtime(&t), *local = localtime(&t), *why = strerror(1); }""")
    assert analysis.may_alias("utc", "local")
    assert not analysis.may_alias("utc", "why")


def test_a_function_of_another_type_is_a_target_if_its_arguments_arrive(analysed):
    analysis = analysed(CASTS)
    (call,) = analysis.indirect_calls()
    assert (call.targets, call.mismatched) == (["exact", "fewer", "wider"], 1)
    assert [(each.kind, each.places) for each in analysis.assumptions()] == [
        ("call_types", ["a.c:7"]),
        ("rebuilt_addresses", []),
    ]
    assert len(targets(analysed(CASTS, Options(loose_calls=True)))[7, ""]) == 4


def test_what_libraries_and_assembly_call_by_name_is_alive(analysed):
    analysis = analysed("""#include <stdlib.h>
        #include <string.h>
        static char pool[64]; void *malloc(size_t size) { return pool; }
        void named(void) {} void given(void) {} void unused(void) {}
        static void last(void) {} static void quit(void) { exit(0); }
        int main(void) { char *copy = strdup(""); atexit(last);
            __asm__("call named\\n"); __asm__("call *%0" : : "r"(given)); quit(); }""")
    assert [each.name for each in analysis.dead_functions()] == ["unused"]
    assert analysis.may_alias("copy", "pool")
    assert [each.callee for each in analysis.path("quit", "last")] == ["exit", "last"]


def test_an_address_as_the_index_of_an_object_is_reported(analysed):
    analysis = analysed("""char table[8], other, *volatile base = table; long far = (long)&other;
        int main(int count, char **words) { char *near = base + count;
            char *sum = base + far; }""")
    assert [(each.kind, each.places) for each in analysis.assumptions()] == [
        ("null_bases", ["a.c:3"]),
        ("rebuilt_addresses", []),
    ]


def test_an_address_that_is_found_by_comparisons_is_followed(analysed):
    analysis = analysed("""char sought, other; void *spare = &other;
        int main(void) { unsigned long number = 0;
            for (unsigned long bit = 1ul << 62; bit; bit /= 2)
                if ((unsigned long)&sought >= number + bit) number += bit;
            void *cast = (void *)number, *copied, *wanted = &sought;
            __builtin_memcpy(&copied, &number, sizeof number);
            union { unsigned long number; void *pointer; } both = {number};
            void *punned = both.pointer; }""")
    for name in ("cast", "copied", "punned"):
        assert analysis.may_alias(name, "wanted")
        assert not analysis.may_alias(name, "spare")
    assert analysis.assumptions()[0].places == ["a.c:5", "a.c:6", "a.c:8"]


def test_a_constant_address_near_null_is_reported(analysed):
    analysis = analysed("""int *volatile port; int main(void) { port = (int *)0x40000000;
        port = (int *)0x20; }""")
    first = analysis.assumptions()[0]
    assert (first.kind, first.places) == ("sentinels", ["a.c:2"])


def test_dlsym_finds_the_programs_own_functions(analysed):
    analysis = analysed("""#include <dlfcn.h>
        void first(void) {} void second(void) {} static void hidden(void) {} void *keep = hidden;
        int main(int count, char **words) { void (*run)(void) = dlsym(dlopen(0, 0), "first"); run();
            run = dlsym(0, words[1]); run(); }""")
    assert targets(analysis) == {(3, ""): ["first"], (4, ""): ["first", "second"]}


def test_openmp_passes_shared_variables_to_its_outlined_function(analysed):
    text = """@x = global i8 0
        @seen = global i8* null
        declare void @__kmpc_fork_call(i8*, i32, void (i8*, i8*, i8*)*, ...)
        define internal void @outlined(i8* %a, i8* %b, i8* %shared) {
          store i8* %shared, i8** @seen
          ret void
        }
        define void @main() {
          call void (i8*, i32, void (i8*, i8*, i8*)*, ...)
            @__kmpc_fork_call(i8* null, i32 1, void (i8*, i8*, i8*)* @outlined, i8* @x)
          ret void
        }"""
    assert [each.name for each in analysed({"a.ll": text}).points_to("seen")] == ["x"]
