import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from glaucoma_fusion.data import download, manifests
from glaucoma_fusion.data.download import get_data
from glaucoma_fusion.errors import GfuseError, UsageError


def archive(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as opened:
        for name in names:
            opened.writestr(name, b"pixels" * 20)
    return stream.getvalue()


WHOLE = archive("Database/Images/Im001_ACRIMA.jpg", "Database/Images/Im310_g_ACRIMA.jpg")


@pytest.fixture
def server(monkeypatch):
    """A loopback server, and sets that all point at it: acrima with a checksum, hrf without."""
    state = SimpleNamespace(body=WHOLE, status=200, withheld=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            state.agent = self.headers["User-Agent"]
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.withheld))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        url, md5 = f"http://127.0.0.1:{httpd.server_port}/set.zip", hashlib.md5(WHOLE).hexdigest()
        sets = [replace(each, url=each.url and url, md5=each.md5 and md5, count=2) for each in manifests.list_sets()]
        monkeypatch.setattr(download, "list_sets", lambda: sets)
        monkeypatch.setattr(manifests, "list_sets", lambda: sets)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        httpd.shutdown()


def test_set_is_unpacked_once(server, tmp_path):
    for _ in range(2):
        assert get_data("acrima", tmp_path / "set") == tmp_path / "set"
    assert (tmp_path / "set/Database/Images/Im001_ACRIMA.jpg").read_bytes() == b"pixels" * 20
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
    assert server.requests == 1


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("acrima", {"body": WHOLE[:-9]}, "checksum"),
        ("acrima", {"withheld": 50}, "failed"),
        ("acrima", {"status": 404}, "404"),
        ("hrf", {"body": b"<html>Sign in</html>"}, "sign-in page"),
        ("acrima", {"body": b"\n<!DOCTYPE html><p>Sign in"}, "sign-in page"),
        ("hrf", {"body": archive("images/01_h.jpg", "images/01_g.jpg").replace(b"pixels", b"pixelz", 1)}, "damaged"),
        ("hrf", {"body": archive("images/01_h.jpg")}, "does not hold the 2 images"),
    ],
)
def test_damaged_download_leaves_nothing(server, tmp_path, name, fault, message):
    vars(server).update(fault)
    with pytest.raises(GfuseError, match=message):
        get_data(name, tmp_path / "set")
    assert list(tmp_path.iterdir()) == []


def test_folder_with_other_files_is_left_alone(server, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(GfuseError, match="not empty"):
        get_data("acrima", tmp_path)
    assert server.requests == 0


def test_closed_set_tells_how_to_obtain_it(server, tmp_path):
    with pytest.raises(GfuseError, match="Register"):
        get_data("drishti", tmp_path)
    with pytest.raises(UsageError, match="The sets are acrima, drishti"):
        get_data("nonsense", tmp_path)


def test_download_names_gfuse_as_its_user_agent(server, tmp_path):
    get_data("acrima", tmp_path / "set")
    assert server.agent.startswith("gfuse/")
