import gzip

import pytest

from markethall.results.errors import InputError
from markethall.results.reader import read_text, read_toml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_toml_reads_the_same_in_every_encoding(tmp_path, encoding):
    (path := tmp_path / "sweep.toml").write_bytes('[agents.a]\r\nmodel = "café"\r\n'.encode(encoding))
    assert read_toml(path) == {"agents": {"a": {"model": "café"}}}


def test_a_toml_error_gives_the_line_and_the_fix_but_not_the_value(tmp_path):
    (path := tmp_path / "sweep.toml").write_bytes("a = 1\nkey = \u201csk-secret\u201d\n".encode())
    with pytest.raises(InputError, match=r"line 2.*curly quotes") as error:
        read_toml(path)
    assert "sk-secret" not in str(error.value)


def test_line_ends_become_lf_unless_kept(tmp_path):
    (path := tmp_path / "card").write_bytes(b"a\r\nb\rc\n")
    assert (read_text(path), read_text(path, keep_newlines=True)) == ("a\nb\nc\n", "a\r\nb\rc\n")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_after_unpacking(tmp_path, pack):
    (path := tmp_path / "big").write_bytes(pack(b"a" * 5000))
    with pytest.raises(InputError, match="larger than the limit of 1,000 bytes"):
        read_text(path, max_bytes=1000)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)


@pytest.mark.parametrize(
    "start", ["question,answer\nq,", '{"id": "', "# coding: cp1252\n", "Übersicht\n\na,b\n"]
)
@pytest.mark.parametrize("sign", ["€5", "√2", "100 °C", "x²", "\u22123", "Müller", "模型"])
def test_a_short_file_with_one_sign_in_it_is_not_garbled(tmp_path, start, sign):
    text = f"{start}{sign}\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"):
        saved = text.encode(encoding, "replace")
        (path := tmp_path / encoding).write_bytes(saved)
        assert read_text(path) == saved.decode(encoding)
