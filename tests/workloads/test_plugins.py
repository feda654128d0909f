import pytest

from markethall.results.errors import InputError
from markethall.workloads import plugins


@pytest.mark.parametrize(
    "saved",
    [
        'name = "café"\n'.encode(),
        'name = "café"\r\n'.encode("utf-8-sig"),
        '# coding: cp1252\nname = "café"\n'.encode("cp1252"),
    ],
)
def test_a_users_file_is_decoded_as_python_decodes_it(tmp_path, saved):
    (tmp_path / "mine.py").write_bytes(saved)
    source = plugins.read_source("mine.py:name", "strategy", tmp_path)
    assert source.endswith('name = "café"\n')
    assert plugins.load("mine.py:name", "strategy", source) == "café"


def test_a_file_that_python_cannot_decode_is_bad_input(tmp_path):
    (tmp_path / "mine.py").write_bytes('\n\nname = "café"\n'.encode("cp1252"))
    with pytest.raises(InputError, match=r"cannot read .*mine\.py as Python source"):
        plugins.read_source("mine:name", "strategy", tmp_path)
