import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from glaucoma_fusion.system.cache import Cache, cache_folder, cache_size, key_of


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path))


def entries():
    return list(cache_folder().glob("*/*"))


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: b"", lambda data: data[:-1] + b"?"])
def test_damaged_entry_counts_as_missing(damage):
    Cache().put(key_of(1), b"payload")
    assert Cache().get(key_of(1)) == b"payload"
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert Cache().get(key_of(1)) is None


def test_only_the_user_can_enter_the_cache():
    Cache().put(key_of(1), b"x")
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700


def test_entries_longest_unused_make_room_but_never_the_jobs_own(monkeypatch, capsys):
    monkeypatch.setenv("GFUSE_CACHE_GB", "2.5e-6")
    Cache().put(key_of("old"), bytes(1000))
    os.utime(entries()[0], (time.time() - 100,) * 2)
    cache = Cache()
    for name in "abc":
        cache.put(key_of(name), bytes(1000))
    assert [name for name in ("old", "a", "b", "c") if cache.get(key_of(name))] == ["a", "b"]
    assert cache_size() <= 2500
    assert "is full" in capsys.readouterr().err


def test_two_users_of_one_entry_never_read_half_of_it():
    def use(value):
        cache = Cache()
        cache.put(key_of(1), bytes([value]) * 200_000)
        return cache.get(key_of(1))

    with ThreadPoolExecutor(4) as pool:
        assert all(len(data) == 200_000 and len(set(data)) == 1 for data in pool.map(use, range(40)))


def test_clear_removes_the_entries_and_nothing_beside_them(gfuse, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    Cache().put(key_of(1), b"x")
    gfuse("cache", "clear")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
