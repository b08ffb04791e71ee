import shutil
from pathlib import Path

import pytest

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.output import RECORD_FILE, ResultLayout, claim, replacing_result, update_files
from glaucoma_fusion.system.storage import write_json, write_text

LAYOUT = ResultLayout("test", ("a.txt", "b.txt", "sub/c.txt"), lambda folder: (folder / "old.mark").exists())
FIRST, SECOND = {"a.txt": "1", "sub/c.txt": "1"}, {"a.txt": "2", "b.txt": "2"}


def write(folder, texts, inputs=(), fail=False):
    with replacing_result(folder, LAYOUT, inputs) as new:
        for name, text in texts.items():
            write_text(new / name, text)
        if fail:
            raise KeyboardInterrupt


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD_FILE)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_result_replaces_the_earlier_one_and_nothing_else(tmp_path):
    write(tmp_path, FIRST)
    mine = {"notes.txt": "mine", "sub/d.txt": "mine", ".partial-notes": "mine", ".lock": "mine"}
    for name, text in mine.items():
        write_text(tmp_path / name, text)
    write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | mine


def test_a_failure_keeps_the_earlier_result_and_says_so(tmp_path, capsys):
    write(tmp_path, FIRST)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, SECOND, fail=True)
    assert contents(tmp_path) == FIRST and "earlier" in capsys.readouterr().err


def test_a_failed_first_run_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new/out", FIRST, fail=True)
    with pytest.raises(KeyboardInterrupt), claim(tmp_path / "new/run", "run.json"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", range(5))
def test_a_swap_cut_short_at_any_move_is_undone_at_once_or_after_a_kill(tmp_path, monkeypatch, step):
    out, killed, moves, replace = tmp_path / "out", tmp_path / "killed", [], Path.replace
    write(out, FIRST)

    def failing(source, target):
        if not source.name.startswith(".partial-"):
            moves.append(source)
            if len(moves) == step + 1:
                shutil.copytree(out, killed)
                raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(PermissionError):
        write(out, SECOND)
    with pytest.raises(KeyboardInterrupt):
        write(killed, SECOND, fail=True)
    assert contents(out) == contents(killed) == FIRST


@pytest.mark.parametrize("name", ["a.txt", "b.txt", "unforeseen.txt"])
def test_an_edited_file_or_one_in_the_way_is_never_replaced(tmp_path, name):
    write(tmp_path, FIRST)
    write_text(tmp_path / name, "mine")
    with pytest.raises(GfuseError, match="did not write it"):
        write(tmp_path, {**SECOND, "unforeseen.txt": "2"})
    assert contents(tmp_path) == {**FIRST, name: "mine"}


def test_a_folder_without_a_record_is_replaced_only_if_its_content_is_recognised(tmp_path):
    write_text(tmp_path / "a.txt", "0")
    with pytest.raises(GfuseError, match="already holds"):
        write(tmp_path, SECOND)
    write_text(tmp_path / "old.mark", "")
    write(tmp_path, SECOND)
    assert contents(tmp_path) == {**SECOND, "old.mark": ""}


@pytest.mark.parametrize("name", [".", "a.txt", "sub/../a.txt"])
def test_an_input_is_never_replaced(tmp_path, name):
    write(tmp_path, FIRST)
    with pytest.raises(GfuseError, match="one of the inputs"):
        write(tmp_path, SECOND, [tmp_path / name])


def test_a_second_writer_is_refused_and_disturbs_nothing(tmp_path):
    with replacing_result(tmp_path, LAYOUT) as new:
        write_text(new / "a.txt", "1")
        with pytest.raises(GfuseError, match="Another gfuse"):
            write(tmp_path, SECOND)
    assert contents(tmp_path) == {"a.txt": "1"}


def test_updated_files_stay_part_of_the_result(tmp_path):
    write(tmp_path, FIRST)
    update_files(tmp_path, {"b.txt": "3", "sub/c.txt": None}, lambda path: False)
    assert contents(tmp_path) == {"a.txt": "1", "b.txt": "3"}
    write(tmp_path, FIRST)
    assert contents(tmp_path) == FIRST


def test_a_record_that_names_a_file_outside_is_damaged(tmp_path):
    write_json(tmp_path / RECORD_FILE, {"command": "test", "files": {"../a.txt": ""}})
    with pytest.raises(GfuseError, match="damaged"):
        write(tmp_path, FIRST)
