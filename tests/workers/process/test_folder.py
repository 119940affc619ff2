import os

from workers.process import snapshot
from workers.process.folder import Files, furnish, written


def test_a_large_file_is_linked_only_if_it_is_said_to_be_read(tmp_path, attempt, monkeypatch):
    monkeypatch.setattr(snapshot, "LARGE_FILE", 2)
    mesh, result = tmp_path / "mesh", tmp_path / "result"
    mesh.write_text("large")
    result.write_text("last week's")
    inputs = snapshot.take(tmp_path, [mesh, result], attempt.artifacts, only_read=[mesh])
    files = Files(inputs, outputs=("result",))
    start = furnish(files, attempt.fresh_folder("work"), attempt.artifacts)
    assert (start / "mesh").is_symlink()
    assert written(files, start) == {}
    (start / "result").write_text("new")
    assert list(written(files, start)) == ["result"]
    assert result.read_text() == "last week's"


def test_a_folder_stands_for_all_that_is_written_in_it(tmp_path):
    (tmp_path / "out/deep").mkdir(parents=True)
    (tmp_path / "out/deep/a").touch()
    (tmp_path / "out" / os.fsdecode(b"caf\xe9")).touch()
    assert list(written(Files(outputs=("out",)), tmp_path)) == ["out/caf\\xe9", "out/deep/a"]
