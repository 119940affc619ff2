"""Modules are summarised apart, kept by their content, and linked."""

import subprocess

import pytest

from tests.workers.pointsto.test_answers import CALLS_ONLY, names, targets
from workers.errors import InputError
from workers.llvm.flags import EMBED
from workers.pointsto.analysis import analyse
from workers.pointsto.front import compiling


def test_the_definition_that_the_linker_would_choose_is_used(analysed):
    files = {
        "a.c": """int x, y; int *common; __attribute__((weak)) int *choose(void) { return &x; }
            int *other_name(void); void *get(unsigned long);
            int main(void) { int *chosen = choose(), *aliased = other_name(), *shared = common;
                int **first = get(8), **second = get(8); }""",
        "b.c": """#include <stdlib.h>
            extern int y; int *common = &y; int *choose(void) { return &y; }
            int *other_name(void) __attribute__((alias("choose")));
            void *get(size_t size) { return malloc(size); }""",
    }
    analysis = analysed(files)
    assert [names(analysis, each) for each in ("chosen", "aliased", "shared")] == [["y"]] * 3
    assert not analysis.may_alias("first", "second")
    with pytest.raises(InputError, match="`main` is defined twice"):
        analysed({"a.c": "int main() {}", "b.c": "int main() { return 1; }"})


def test_only_what_changed_is_read_again(analysed, tmp_path, shared_home):
    def entries():
        return {each.name for each in (shared_home / "pointsto").iterdir()}

    files = {
        "a.c": "extern void (*hook)(void); int main(void) { hook(); }",
        "b.c": '#include "b.h"\nvoid up(void) {} void down(void) {} void (*hook)(void) = HOOK;',
    }
    (tmp_path / "b.h").write_text("#define HOOK up")
    assert targets(analysed(files, CALLS_ONLY)) == {(1, ""): ["up"]}
    before = entries()
    (tmp_path / "b.h").write_text("#define HOOK down")
    assert targets(analysed(files, CALLS_ONLY)) == {(1, ""): ["down"]}
    assert len(entries() - before) == 2  # the IR of b.c, and its summary
    for name in entries() - before:
        entry = shared_home / "pointsto" / name
        entry.write_bytes(entry.read_bytes()[:-100])
    assert targets(analysed(files, CALLS_ONLY)) == {(1, ""): ["down"]}


def test_a_source_that_is_saved_while_it_compiles_is_not_cached(tmp_path, monkeypatch):
    source, output = tmp_path / "a.c", compiling._output

    def saving(command, file):
        made = output(command, file)
        source.write_text("int edited;")
        return made

    source.write_text("int original;")
    with monkeypatch.context() as patch:
        patch.setattr(compiling, "_output", saving)
        assert b"edited" in compiling.compiled(source, [], "clang", tmp_path)
    source.write_text("int original;")
    assert b"original" in compiling.compiled(source, [], "clang", tmp_path)


def test_symbols_are_bound_as_the_loader_binds_them(tmp_path, shared_home):
    def build(text, *flags):
        command = ["clang", "-fPIC", "-xc", "-", "-xnone", *flags]
        subprocess.run(command, input=text, text=True, cwd=tmp_path, check=True)

    library = """void inner(void) {} void shared(void) {}
        __attribute__((visibility("hidden"))) void helper(void) { inner(); }
        void outer(void) { helper(); }"""
    program = """void unused(void) {} void helper(void) { unused(); } void outer(void);
        void shared(void) { outer(); } __attribute__((weak)) void hook(void) {}
        int main(void) { shared(); hook(); }"""
    build(library, *EMBED, "-shared", "-o", "l.so")
    build("void hook(void) {}", "-c", "-o", "plain.o")
    build(program, *EMBED, "plain.o", "./l.so", "-o", "main")
    files = [tmp_path / "l.so", tmp_path / "main"]
    analysis = analyse(files, CALLS_ONLY, home=shared_home)
    assert analysis.path("main", "inner")
    assert "unused" in [each.name for each in analysis.dead_functions()]
    assert analysis.unmodelled() == ["hook"]


@pytest.mark.parametrize(
    "flags", ["", '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}']
)
def test_ir_that_is_not_well_formed_is_refused(analysed, flags):
    text = "define i8* @f() {\n ret i8* %late\nnever:\n %late = alloca i8\n ret i8* null\n}"
    with pytest.raises(InputError, match=r"a\.ll: .*does not dominate"):
        analysed({"a.ll": f"{text}\n{flags}"})
