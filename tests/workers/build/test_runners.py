import pytest

from workers.build.suites.listing import is_listed
from workers.errors import InputError


@pytest.mark.parametrize(
    "runner",
    ["ctest -R ^use$", 'ctest -R "a|b"', "ctest -R '^a$'", "cd out && ctest", "ctest -j$(nproc)"],
)
def test_ctest_is_asked_however_its_options_are_quoted(runner):
    assert is_listed(runner)


@pytest.mark.parametrize("runner", ["ctest | tee log", "A=1 ctest", "ctest -R $NAME"])
def test_ctest_is_never_watched_in_silence(runner):
    with pytest.raises(InputError, match="cannot be asked"):
        is_listed(runner)
