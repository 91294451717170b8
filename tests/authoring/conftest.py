import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file into the working folder, and give its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return name

    return write
