from typing import NamedTuple

import pytest
from hypothesis import settings

from cpgfind.cli.main import cli
from tests.helpers import chr20, promoter, write_fasta

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capfdbinary, tmp_path, monkeypatch):
    """Runs cpgfind in this process, in the test's folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as exit:
            cli.main(list(map(str, arguments)), "cpgfind")
        texts = (text.decode(errors="surrogateescape") for text in capfdbinary.readouterr())
        result = Result(exit.value.code, *texts)
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def genome(tmp_path):
    """Two real records, each with islands."""
    return write_fasta(tmp_path / "genome.fa", {"a": promoter(), "b": chr20(268_000, 284_000)})
