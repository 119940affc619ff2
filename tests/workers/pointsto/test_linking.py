"""Modules are summarised apart, kept by their content, and linked."""

import pytest

from tests.workers.pointsto.test_answers import names, targets
from workers.errors import InputError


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
    assert targets(analysed(files)) == {(1, ""): ["up"]}
    before = entries()
    (tmp_path / "b.h").write_text("#define HOOK down")
    assert targets(analysed(files)) == {(1, ""): ["down"]}
    assert len(entries() - before) == 2  # the IR of b.c, and its summary
    for name in entries() - before:
        (shared_home / "pointsto" / name).write_bytes(b"")
    assert targets(analysed(files)) == {(1, ""): ["down"]}


@pytest.mark.parametrize(
    "flags", ["", '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}']
)
def test_ir_that_is_not_well_formed_is_refused(analysed, flags):
    text = "define i8* @f() {\n ret i8* %late\nnever:\n %late = alloca i8\n ret i8* null\n}"
    with pytest.raises(InputError, match=r"a\.ll: .*does not dominate"):
        analysed({"a.ll": f"{text}\n{flags}"})
