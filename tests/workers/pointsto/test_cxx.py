import re
from pathlib import Path

import pytest

from tests.workers.pointsto.test_answers import CALLS_ONLY
from tests.workers.pointsto.test_traps import CLANGS
from workers.pointsto.analysis import Options, analyse

SOURCE = Path(__file__).with_name("classes.cpp")


@pytest.mark.parametrize("clang", CLANGS)
def test_calls_and_variables_have_qualified_names(clang, shared_home):
    analysis = analyse(SOURCE, clang=clang, threads=1, home=shared_home)
    assert {call.line: call.targets for call in analysis.indirect_calls()} == {
        number: found[1].split()
        for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
        if (found := re.search("// calls (.*)", line))
    }
    assert analysis.unmodelled() == []
    for name in ("shapes::last", "last", "Registry::instance.second", "Circle::sides:this"):
        assert analysis.may_alias(name, "main:circle")
        assert not analysis.may_alias(name, "main:square")
    assert analysis.points_to("instance.first") == []
    assert analysis.may_alias("same:given", "circle") and analysis.may_alias("same:given", "square")


def test_slots_are_found_without_type_information(analysed):
    source = """struct A { virtual void f() {} virtual void g() {} };
        struct B : A { void g() {} }; struct C { virtual void c() {} virtual void d() {} };
        int main(int n, char **) { void *all[] = {new B, new C}; ((A *)all[n])->g(); }"""
    (call,) = analysed({"a.cpp": source}, CALLS_ONLY, flags="-fno-rtti").indirect_calls()
    assert call.targets == ["B::g"]


def test_unknown_code_may_throw_what_it_was_given(analysed):
    source = """struct Job { void (*run)(); }; void fail_with(Job *); static void work() {}
        int main() { Job job{work};
            try { fail_with(&job); } catch (Job *caught) { caught->run(); } }"""
    calls = analysed({"a.cpp": source}, CALLS_ONLY).indirect_calls()
    assert [call.targets for call in calls if not call.through] == [["work"]]


def test_a_stream_buffer_is_read_through_its_own_override(analysed):
    source = """#include <streambuf>
        static void work() {}
        struct Source : std::streambuf { std::streamsize xsgetn(char *to, std::streamsize n) {
            *(void (**)())to = work; return n; } };
        int main() { Source source; void (*run)(); source.sgetn((char *)&run, 8); run(); }"""
    analysis = analysed({"a.cpp": source}, Options(escape=False, names=False))
    calls = [(each.through.rpartition(":")[2], each.targets) for each in analysis.indirect_calls()]
    assert calls == [("sgetn", ["Source::xsgetn"]), ("", ["work"])]


def test_a_coroutine_keeps_its_promise(analysed):
    source = """#include <coroutine>
        static void work() {}
        struct Task { struct promise_type { void (*run)() = work;
            Task get_return_object() { return {}; } void unhandled_exception() {}
            std::suspend_never initial_suspend() { return {}; } void return_void() {}
            std::suspend_never final_suspend() noexcept { return {}; } }; };
        std::coroutine_handle<Task::promise_type> waiting;
        struct Wait : std::suspend_always {
            void await_suspend(decltype(waiting) h) { waiting = h; } };
        void later() {} Task task() { co_await Wait{}; later(); }
        void wake() { waiting.promise().run(); waiting.resume(); } int main() { task(); wake(); }"""
    analysis = analysed({"a.cpp": source}, CALLS_ONLY, flags="-std=c++20", clang=CLANGS[-1])
    assert analysis.path("wake", "work") and analysis.path("wake", "later")
    assert analysis.unmodelled() == []


def test_a_thread_and_a_container_keep_their_functions(analysed):
    source = """#include <map>
        #include <thread>
        static void work() {} static void unused() {} void (*spare)() = unused;
        int main() {
            std::map<int, void (*)()> jobs{{1, work}};
            std::thread(jobs.begin()->second).join(); }"""
    analysis = analysed({"a.cpp": source, "b.c": "int from_c;"}, CALLS_ONLY, flags="-std=c++17")
    assert analysis.path("main", "work")[-1].indirect
    assert [each.name for each in analysis.dead_functions() if each.file == "a.cpp"] == ["unused"]
    assert analysis.unmodelled() == []
