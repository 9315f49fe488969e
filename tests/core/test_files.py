import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf.files import atomic_write, json_line


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "profile.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("profile.json", "old")]


def test_a_link_and_the_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write("né")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == ("né".encode(), 0o600)


@pytest.mark.parametrize("exists", [False, True])
def test_a_private_file_is_never_readable_by_others(tmp_path, exists):
    path = tmp_path / "review.html"
    if exists:
        path.touch()
        path.chmod(0o644)
    with atomic_write(path, private=True):
        (draft,) = set(tmp_path.iterdir()) - {path}
        assert draft.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_lone_surrogate_is_written_as_its_escape(tmp_path):
    path, texts = tmp_path / "out.json", ["né \ud83d", "\\\udc80"]
    with atomic_write(path) as file:
        json.dump(texts, file, ensure_ascii=False)
    assert json.loads(path.read_text("utf-8")) == texts


def test_a_missing_folder_is_reported_under_the_name_given(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"out\.json"),
        atomic_write(tmp_path / "no/out.json"),
    ):
        pass


@given(st.text(st.sampled_from('aé漢\x1b\x9b\x85\u2028\u202e\ud800\n\\"')))
def test_a_line_is_one_printable_line_that_reads_back(text):
    line = json_line({"text": text})
    assert line[:-1].isprintable()
    assert json.loads(line.encode()) == {"text": text}


def test_nan_is_written_as_null():
    assert json_line({"a": [float("nan")], "b": "NaN"}) == '{"a": [null], "b": "NaN"}\n'
