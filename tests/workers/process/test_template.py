import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.errors import InputError
from workers.process.template import parse

HOSTILE = st.text(alphabet="ab $`'\"\\;|&*()\n{}!#~-", max_size=8)


@pytest.mark.parametrize(
    "text",
    [
        "printf %s. ${x}",
        "printf %s. ${x} | cat",
        'printf %s. "${x}" | cat',
        "printf %s. '${x}' | cat",
        'echo -n "$(printf %s. ${x})"',
        "f() { printf %s. ${x}; }; f other",
        "# it's\nprintf %s. $'${x}'",
        "head -c -1 <<E\n${x}.\nE",
        "head -c -1 <<-'E'\n\t${x}.\n\tE",
        'printf %s "$(case a in a) printf %s. ${x};; esac)"',
        'printf %s. "$${unset:-${x}}"',
    ],
)
@settings(max_examples=25)
@given(value=HOSTILE)
def test_a_value_is_exactly_one_argument(text, value):
    printed = subprocess.check_output(parse(text).arguments({"x": value}), text=True)
    assert printed == f"{value}."


def test_a_plain_command_needs_no_shell():
    command = parse("./solve --n=${n} 'a | b' \"${m} x\"")
    assert command.arguments({"n": "1", "m": "c g"}) == ("./solve", "--n=1", "a | b", "c g x")


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("echo $(( ${n} * 2 ))", "6\n"),
        ("A=5; echo $${A}${n}", "53\n"),
        ("echo a\necho ${n}", "a\n3\n"),
    ],
)
def test_the_shell_is_there_when_it_is_used(text, printed):
    assert subprocess.check_output(parse(text).arguments({"n": "3"}), text=True) == printed


def test_a_quoted_document_keeps_its_own_dollars():
    arguments = parse("cat <<'E'\n$HOME `x` \\n $${y} ${n}\nE").arguments({"n": "3"})
    assert subprocess.check_output(arguments, text=True) == "$HOME `x` \\n ${y} 3\n"


@pytest.mark.parametrize("text", ["echo $(( ${n} ))", "[[ ${n} -gt 1 ]]"])
def test_arithmetic_runs_no_value_as_code(text):
    with pytest.raises(InputError, match="as code"):
        parse(text).arguments({"n": "a[$(touch x)]"})


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("wc *.c {a,b}.h | sort", {"*.c"}),
        ("echo $(( 2 * 3 )) '*' \\* # *", set()),
        ("case $x in *) [[ $y == * ]];; esac; cat <<E\n*\nE", set()),
    ],
)
def test_only_what_the_shell_would_expand_is_a_pattern(text, patterns):
    assert {each for each in parse(text).operands if "*" in each.replace("[*]", "")} == patterns


@pytest.mark.parametrize("text", ["", "echo 'open"])
def test_refuses_what_is_no_command(text):
    with pytest.raises(InputError):
        parse(text)
