import io
import random
import zipfile

import pytest

from askance.core.errors import InputError
from askance.files import archives
from askance.files.archives import UploadLimits, unpack_upload

LIMITS = UploadLimits(files=20, file_bytes=1000, total_bytes=5000)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unpack(target, uploads):
    target.mkdir(exist_ok=True)
    problems = unpack_upload([(name, io.BytesIO(data)) for name, data in uploads.items()], target, LIMITS)
    files = [path for path in target.rglob("*") if path.is_file()]
    return {path.relative_to(target).as_posix(): path.read_bytes() for path in files}, problems


def test_a_zip_gives_the_same_folder_as_its_files(tmp_path):
    files = {"run/a/1.png": b"1", "run\\2.png": b"2", "run/.DS_Store": b"x", "__MACOSX/run/._2.png": b"x"}
    expected = ({"a/1.png": b"1", "2.png": b"2"}, [])
    assert unpack(tmp_path / "loose", files | {"": b""}) == expected
    assert unpack(tmp_path / "zip", {"Run.ZIP": zipped(files | {"run/a/": b""})}) == expected


def test_several_zips_are_kept_apart(tmp_path):
    files, _ = unpack(tmp_path, {"a.zip": zipped({"1.png": b"a"}), "b.zip": zipped({"1.png": b"b"})})
    assert files == {"a.zip/1.png": b"a", "b.zip/1.png": b"b"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_are_read_as_macos_and_windows_write_them(tmp_path, encoding):
    name = "café.png".encode(encoding)
    data = zipped({"x" * len(name): b"1"}).replace(b"x" * len(name), name)
    assert unpack(tmp_path, {"a.zip": data}) == ({"café.png": b"1"}, [])


def test_bad_members_are_listed_and_nothing_is_written_outside(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    bad = {"../out.png": b"x", "d/" * 21 + "deep": b"x", "in.zip": b"x", "big": b"x" * 1001, "link/x": b"x"}
    bad["n" * 300] = b"x"
    files, problems = unpack(tmp_path / "to", {"a.zip": zipped({"/root.png": b"1", link: b"..", **bad})})
    assert files == {"root.png": b"1", "link": b".."}
    assert [path.name for path in tmp_path.iterdir()] == ["to"]
    assert [problem.split()[0] for problem in problems] == list(bad)
    assert "Deflate" in unpack(tmp_path / "bz", {"a.zip": zipped({"a": b"1"}, zipfile.ZIP_BZIP2)})[1][0]


def test_an_upload_past_a_limit_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    many = zipped({str(number): b"" for number in range(21)})
    with pytest.raises(InputError, match="21 files; the limit is 20"):
        unpack(tmp_path, {"a.zip": many})
    with pytest.raises(InputError, match="unpacks to more than"):
        unpack(tmp_path, {"a.zip": zipped({"a": b"1", "bomb": bytes(10**6)})})
    monkeypatch.setattr(archives, "MAX_INDEX_BYTES", 500)
    files, problems = unpack(tmp_path, {"a.zip": many})
    assert not files
    assert "lists too many files" in problems[0]


def test_a_damaged_zip_never_gives_damaged_content(tmp_path):
    files, rng = {"a.png": b"first" * 20, "b.png": b"second" * 20}, random.Random(0)
    for number in range(300):
        data = bytearray(zipped(files))
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            written, _ = unpack(tmp_path / str(number), {"a.zip": bytes(data)})
        except InputError:
            continue
        assert set(written.values()) <= set(files.values())
