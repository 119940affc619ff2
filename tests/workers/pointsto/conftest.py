import pytest

from workers.pointsto.analysis import analyse


@pytest.fixture
def analysed(tmp_path, shared_home, monkeypatch):
    """Analyses C text, or files by name, from their own folder."""
    monkeypatch.chdir(tmp_path)

    def analysed(files, *options, **more):
        files = files if isinstance(files, dict) else {"a.c": files}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return analyse(files, *options, home=shared_home, threads=1, **more)

    return analysed
