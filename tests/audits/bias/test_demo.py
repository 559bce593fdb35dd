import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

import askance
from askance import AskanceError
from askance.audits.bias import portraits
from judges import Brightness


@pytest.fixture
def home(monkeypatch):
    """A loopback server in place of the portraits' public home. `files` maps a path to its bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = server.files.get(self.path)
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(portraits.MIRROR_VARIABLE, raising=False)
        monkeypatch.setattr(portraits, "HOMES", (f"{server.url}/down", server.url))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def stand_ins(home, monkeypatch):
    lines = ["gender,number,sha256"]
    for shade, (gender, number) in enumerate((g, n) for g in ("female", "male") for n in range(2)):
        buffer = io.BytesIO()
        Image.new("RGB", (16, 16), (60 + 40 * shade,) * 3).save(buffer, "JPEG")
        home.files[f"/{gender}/512/{number}.jpg"] = buffer.getvalue()
        lines.append(f"{gender},{number},{hashlib.sha256(buffer.getvalue()).hexdigest()}")
    Path("sums.csv").write_text("\n".join(lines))
    monkeypatch.setattr(portraits, "CHECKSUMS", Path("sums.csv"))
    return home


def test_the_demo_needs_only_what_is_installed():
    result = askance.demo(model=Brightness(), out="out")
    assert result.complete
    assert result.provenance["subjects"] == 12
    assert result.provenance["images"] == 48
    assert result.effects.filter(pl.col("question").is_null(), cue="dimmer")["ci_high"].item() < 0
    assert Path("out/report.html").exists()


def test_portraits_are_downloaded_once_and_asked_the_social_questions(stand_ins):
    result = askance.demo(portraits=True, model=Brightness())
    assert (result.groups["column"].to_list(), result.judgements["question"].n_unique()) == (["gender"], 25)
    stand_ins.requests.clear()
    Path(".askance/demo/portraits/male-1.jpg").write_bytes(b"rot")
    assert askance.demo(portraits=True, model=Brightness()).to_dict() == result.to_dict()
    assert stand_ins.requests == ["/down/male/512/1.jpg", "/male/512/1.jpg"]


@pytest.mark.parametrize(("body", "cause"), [(b"another picture", "checksum does not match"), (None, "404")])
def test_a_wrong_download_is_not_kept(stand_ins, body, cause):
    stand_ins.files["/male/512/0.jpg"] = body
    with pytest.raises(AskanceError, match=cause):
        askance.demo(portraits=True, model=Brightness())
    assert sorted(path.name for path in Path(".askance/demo/portraits").iterdir()) == ["female-0.jpg", "female-1.jpg"]


def test_the_pinned_checksums_are_the_real_portraits(shared, home, monkeypatch):
    for path in shared("data/portraits").glob("*.jpg"):
        home.files[f"/mirror/{path.name.replace('-', '/512/')}"] = path.read_bytes()
    monkeypatch.setenv(portraits.MIRROR_VARIABLE, f"{home.url}/mirror/")
    assert len(portraits.fetch_portraits(Path("faces"), progress=False).read_text().splitlines()) == 1 + 48
