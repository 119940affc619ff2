import os

import pytest

from workers.errors import InputError
from workers.process import snapshot
from workers.process.folder import Files, WorkingFolder
from workers.process.inputs import freeze_inputs


def test_a_large_input_is_not_stored_and_has_to_stay_as_it_is(tmp_path, attempt, monkeypatch):
    monkeypatch.setattr(snapshot, "LARGE_FILE", 2)
    (result := tmp_path / "result").write_text("last week's")
    files = Files(*freeze_inputs(tmp_path, [result], [], attempt), outputs=("result",))
    assert attempt.artifacts.added == set()
    with WorkingFolder(files, attempt.fresh_folder("work"), attempt) as folder:
        assert folder.written() == {}
        (folder.start / "result").write_text("new")
        assert list(folder.written()) == ["result"]
    assert result.read_text() == "last week's"
    result.write_text("edited")
    with pytest.raises(InputError, match="has changed"):
        WorkingFolder(files, attempt.fresh_folder("work"), attempt)


def test_a_folder_stands_for_all_that_is_written_in_it(attempt):
    folder = WorkingFolder(Files(outputs=("out",)), attempt.folder, attempt)
    (folder.start / "out/deep").mkdir(parents=True)
    (folder.start / "out/deep/a").touch()
    (folder.start / "out" / os.fsdecode(b"caf\xe9")).touch()
    assert list(folder.written()) == ["out/caf\\xe9", "out/deep/a"]
