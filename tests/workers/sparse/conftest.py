import pytest

from workers.errors import InputError
from workers.sparse.reading.files import read_matrix


@pytest.fixture
def read(tmp_path, shared_home):
    def read(content, name="m.mtx"):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(file, shared_home)

    return read


@pytest.fixture
def refusal(read, tmp_path):
    def refusal(content, name="m.mtx"):
        with pytest.raises(InputError) as raised:
            read(content, name)
        return str(raised.value).removeprefix(f"{tmp_path}/")

    return refusal
