import pytest

from orchestrator.batch.site import read_site


@pytest.fixture
def site(tmp_path):
    def read(text="scheduler: slurm\nnodes: 2\ntime: 1-00:00"):
        (tmp_path / "site.yaml").write_text(text)
        return read_site(str(tmp_path / "site.yaml"), tmp_path)

    return read
