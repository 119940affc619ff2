import subprocess

import pytest

from workers.errors import InputError
from workers.pointsto.analysis import Options, analyse

CALLS_ONLY = Options(names=False)
SHAPES = """#include <stdlib.h>
struct node { int *value; struct node *next; int *spare[2]; };
int x, y, z;
struct node head;
static void link(struct node *from, struct node *to) { from->next = to; }
int main(int argc, char **argv) {
    int *p = argc ? &x : &y, *q = &z, *none = 0, **pp = &q, one = argc;
    struct node *fresh = malloc(sizeof *fresh), **tail = &head.next;
    head.value = &x, head.spare[1] = &z;
    link(&head, fresh);
    { struct node *to = &head; return **pp + *p + !to; }
}
"""
OUTSIDE = """typedef void action(void *);
void subscribe(action *, void *);
action *lookup(void);
static void hidden(void *unused) {}
static void handler(void *context) { ((action *)context)(0); }
int main(void) { subscribe(handler, hidden); lookup()(0); }
"""


def names(analysis, variable):
    return [each.name + "".join(each.fields) for each in analysis.points_to(variable)]


def targets(analysis):
    return {(each.line, each.through): each.targets for each in analysis.indirect_calls()}


def test_variables_are_asked_about_by_their_names(analysed):
    analysis = analysed(SHAPES)
    expected = {
        "p": ["x", "y"],
        "main:q": ["z"],
        "a.c:main:none": [],
        "pp": ["main:q"],
        "*pp": ["z"],
        "tail": ["head.next"],
        "head.value": ["x"],
        "head.spare[1]": ["z"],
        "head.next": ["malloc()[word 0]"],
        "link:to": ["malloc()[word 0]"],
        "head": ["malloc()[word 0]", "x", "z"],
    }
    assert {each: names(analysis, each) for each in expected} == expected
    assert str(analysis.points_to("fresh")[0]) == "malloc()[word 0] (a.c:8)"
    assert analysis.may_alias("p", "head.value")
    assert not analysis.may_alias("p", "q")
    for question, complaint in {
        "to": "2 variables are called `to`; write one of a.c:link:to, a.c:main:to",
        "fersh": "did you mean `fresh`",
        "link:p": "`link` has no `p`",
        "head.nxet": "no member `.nxet`",
        "fresh->next": "does not name a variable",
        "fresh[0].next": "for all that it leads to, write `\\*fresh`",
        "one[0]": "not known to be an array or pointer",
        "link": "`link` is a function",
    }.items():
        with pytest.raises(InputError, match=complaint):
            analysis.points_to(question)


def test_a_question_follows_pointers_as_their_types_say(analysed):
    analysis = analysed("""
        int x, y, z, row[4], *in_row = row;
        struct pair { int *first, *second; } pair = {&x, &y}, *whole = &pair, pairs[2] = {&z};
        int **part = &pair.first, **last = &pair.second, *many[2] = {&z}, *(*to_many)[2] = &many;
        int ***deep[1] = {&part};
        void *untyped = &pair;
        struct large { int *a, *b, *c[2]; };
        static void take(struct large given) {}
        int main(void) { take((struct large){&x, &y, {&z}}); }""")
    expected = {
        "*whole": ["x", "y"],
        "*untyped": ["x", "y"],
        "*part": ["x"],
        "part[1]": ["x", "y"],
        "*many": ["z"],
        "many[i + 1]": ["z"],
        "many": ["many", "z"],
        "**to_many": ["z"],
        "to_many[0][1]": ["z"],
        "deep[0][0]": ["pair.first"],
        "**deep[0]": ["x"],
        "*pairs": ["z"],
        "pairs.second": [],
        "given.b": ["y"],
        "given.c[1]": ["z"],
    }
    assert {each: names(analysis, each) for each in expected} == expected
    for pair in [("whole", "last"), ("*whole", "pair.second"), ("row", "in_row")]:
        assert analysis.may_alias(*pair)
    assert not analysis.may_alias("part", "last")


def test_members_in_one_word_are_told_apart_but_elements_are_not(analysed):
    analysis = analysed("""#include <string.h>
        struct small { short a, b; int c; char text[4]; } s, *whole = &s;
        int *pick(struct small *from) { return &from->c; }
        int main(void) { short *a = &whole->a, *b = &whole->b; int *c = pick(whole);
            char *first = s.text, *second = first + 1, *found = memchr(a, 0, 8);
            short *stepped = a + 1; int *wide = (int *)a; }""")
    for pair in ["a b", "a c", "b c", "wide c"]:
        assert not analysis.may_alias(*pair.split())
    for pair in ["whole c", "first second", "found c", "stepped b", "wide b"]:
        assert analysis.may_alias(*pair.split())


def test_one_file_and_flags_may_be_plain_text(tmp_path, shared_home):
    (file := tmp_path / "MY FILE.c").write_text("int x, y, *p = PLACE; int main() {}")
    assert names(analyse(str(file), flags="-w '-DPLACE=& y'", home=shared_home), "p") == ["y"]


def test_without_fields_an_object_is_one(analysed):
    assert names(analysed(SHAPES, Options(fields=False)), "head.value") == ["malloc()", "x", "z"]


def test_a_function_with_no_model_is_listed_and_may_do_anything_unless_given_one(analysed):
    plain = analysed(OUTSIDE, Options(escape=False))
    assert plain.program.unmodelled == {"subscribe": "a.c:6", "lookup": "a.c:6"}
    assert targets(plain) == {(5, ""): [], (6, ""): []}

    modelled = analysed(OUTSIDE, Options(escape=False, models='"a0(a1)" = "subscribe"'))
    assert modelled.unmodelled() == ["lookup"]
    assert targets(modelled) == {(5, ""): ["hidden"], (6, ""): [], (6, "subscribe"): ["handler"]}

    feared = targets(analysed(OUTSIDE))
    assert feared[5, ""] == feared[6, ""] == ["handler", "hidden"]


def test_models_can_share_a_variable(analysed):
    source = """void put(void *), get(void *); void job(void) {} void other(void) {}
        int main(void) { void (*sent)(void) = job, (*run)(void); put(&sent); get(&run); run(); }"""
    models = '"box = a0[:]" = "put"\n"a0[:] = box" = ["get"]'
    assert targets(analysed(source, Options(models=models))) == {(2, ""): ["job"]}


def test_a_variable_that_no_file_defines_is_listed_and_may_mark_a_section(analysed):
    files = {
        "a.c": """#include <stdio.h>
            extern void (*hook)(void *), (*first_call[])(void), (*__start_mixed[])(void);
            static void given(void) {}
            int main(void) { hook = (void *)given; fputs("", stderr);
                first_call[0]();
                __start_mixed[2](); }""",
        "b.c": """void early(void) {} void one(void) {} void two(void) {}
            #define IN(name) __attribute__((used, section(name))) static void *
            IN(".calls") start = early; IN("mixed") lone = one;
            __attribute__((used, section("mixed"))) static struct { void *a, *b; } s = {0, two};""",
    }
    analysis = analysed(files, CALLS_ONLY)
    assert analysis.program.unmodelled == {"hook": "a.c:4", "first_call": "a.c:5"}
    assert {"early"} <= set(targets(analysis)[5, ""])
    assert {"two"} <= set(targets(analysis)[6, ""])
    source = "extern void *box, (*got(void))(); void f() {} int main() { box = f; got(); }"
    assert targets(analysed(source, CALLS_ONLY)) == {(1, "got"): ["f"]}


def test_fixed_addresses_are_memory_and_an_instruction_of_the_target_may_read_any(analysed):
    text = """@x = global i8 0
        @kept = global i8* @x
        @fixed = global i8* null
        @marker = global i8* inttoptr (i64 -1 to i8*)
        @read = global <16 x i8> zeroinitializer
        declare <16 x i8> @llvm.x86.sse3.ldu.dq(i8*)
        define void @main() {
          store i8* @x, i8** inttoptr (i64 65536 to i8**)
          %back = load i8*, i8** inttoptr (i64 65536 to i8**)
          store i8* %back, i8** @fixed
          %bits = call <16 x i8> @llvm.x86.sse3.ldu.dq(i8* bitcast (i8** @kept to i8*))
          store <16 x i8> %bits, <16 x i8>* @read
          ret void
        }"""
    analysis = analysed({"a.ll": text})
    assert (names(analysis, "fixed"), names(analysis, "marker")) == (["x"], [])
    assert "x" in names(analysis, "read")


def test_strict_calls_keep_only_targets_of_the_same_type(analysed):
    source = """int fewer(void) { return 0; } int same(int a) { return a; }
        int wider(long a) { return a; } int more(int a, int b) { return b; }
        void *all[] = {fewer, same, wider, more};
        int main(int count, char **words) { return ((int (*)(int))all[count])(1); }"""
    assert targets(analysed(source)) == {(4, ""): ["fewer", "same", "wider"]}
    assert targets(analysed(source, Options(strict_calls=True))) == {(4, ""): ["same"]}


def test_static_namesakes_stay_apart_in_the_call_graph(analysed):
    files = {
        "a.c": "static void work(void) {}\nvoid (*hook)(void) = work;\n",
        'b "2".c': "extern void (*hook)(void);\nstatic void work(void) { hook(); }\n"
        "int main(void) { work(); }\n",
    }
    graph = analysed(files, CALLS_ONLY).call_graph()
    assert [(each.caller, each.callee, each.indirect) for each in graph.calls] == [
        ("main", 'work@b "2".c:2', False),
        ('work@b "2".c:2', "work@a.c:1", True),
    ]
    assert '"work@b \\"2\\".c:2" -> "work@a.c:1" [style=dashed];' in graph.dot()


@pytest.mark.parametrize(
    "flags", ["-g -c -emit-llvm", "-g -S -emit-llvm", "-g -Xclang -fembed-bitcode=bitcode"]
)
def test_ir_gives_the_answer_of_its_source(analysed, flags, shared_home):
    expected = names(analysed(SHAPES), "head")
    subprocess.run(["clang", *flags.split(), "a.c", "-o", "built"], check=True)
    assert names(analyse(["built"], home=shared_home), "head") == expected


def test_c_that_does_not_compile_shows_the_compilers_message(analysed):
    with pytest.raises(InputError, match=r"a\.c:2:\d+: error: use of undeclared identifier 'y'"):
        analysed("int x;\nint *p = &y;")


@pytest.mark.parametrize(
    ("name", "flags", "complaint"),
    [
        ("a.f90", [], "not a C or C\\+\\+ source"),
        ("a.c", ["-fsyntax-only"], "makes no bitcode"),
        ("a.ll", ["-DN"], "flags are for"),
    ],
)
def test_what_would_be_misread_is_refused(analysed, name, flags, complaint):
    with pytest.raises(InputError, match=complaint):
        analysed({name: "int x;"}, flags=flags)


def test_a_field_named_by_a_vector_is_that_field(analysed):
    text = """%pair = type { i8*, i8* }
        @pair = global %pair zeroinitializer
        @place = global i8** null
        define void @main(<2 x i64> %at) {
          %all = getelementptr %pair, %pair* @pair, <2 x i64> %at, <2 x i32> <i32 1, i32 1>
          %one = extractelement <2 x i8**> %all, i32 0
          store i8** %one, i8*** @place
          ret void
        }"""
    assert names(analysed({"a.ll": text}), "place") == ["pair[word 1]"]
