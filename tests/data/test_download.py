import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.data import download

CONTENT = np.random.default_rng(0).bytes(300_000)
_buffer = io.BytesIO()
with zipfile.ZipFile(_buffer, "w") as _archive:
    _archive.writestr("Train/0/00001.bin", CONTENT)
    _archive.writestr("../escaped.bin", b"no")
ZIP = _buffer.getvalue()


class ArchiveHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.range_starts.append(start)
        self.send_response({"/refuses": 403, "/stalls": 202}.get(self.path, 206 if start else 200))
        self.send_header("Content-Length", len(ZIP) - start)
        self.end_headers()
        if self.path != "/refuses":
            self.wfile.write(ZIP[start : 200_000 if self.path == "/drops" and not start else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve_archive(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.range_starts = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def register_archive(path, md5=None):
            archive = download.DownloadableArchive(
                "a.zip", f"http://127.0.0.1:{server.server_port}{path}", md5 or hashlib.md5(ZIP).hexdigest()
            )
            monkeypatch.setattr("eventssl.commands.download.list_archives", lambda _: [archive])
            return server.range_starts

        yield register_archive
        server.shutdown()


def test_download_resumes_and_extracts_only_inside_directory(serve_archive, tmp_path):
    range_starts = serve_archive("/drops")
    with pytest.raises(EventSSLError, match="Run again to continue"):
        eventssl.download("n-mnist", "data")
    for _ in range(2):
        eventssl.download("n-mnist", "data")
    assert len(range_starts) == 2
    assert range_starts[1] > 100_000
    assert (tmp_path / "data/Train/0/00001.bin").read_bytes() == CONTENT
    assert not list(tmp_path.rglob("escaped.bin"))


@pytest.mark.parametrize(
    ("path", "md5", "cause"), [("/refuses", None, "(?s)HTTP 403.*in a browser"), ("/", "0" * 32, "wrong checksum")]
)
def test_download_error_gives_manual_steps(serve_archive, tmp_path, path, md5, cause):
    serve_archive(path, md5)
    with pytest.raises(EventSSLError, match=cause):
        eventssl.download("n-mnist", "data")
    assert not list((tmp_path / "data").iterdir())


def test_extract_archive_rejects_path_traversal(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped"))
    with pytest.raises(EventSSLError, match="not safe"):
        download.extract_archive(tmp_path / "a.tar.gz", tmp_path)


def test_list_archives_covers_every_dataset_or_gives_manual_steps():
    assert [
        len(download.list_archives(name)) for name in ("cifar10-dvs", "n-caltech101", "n-mnist", "dvs-gesture")
    ] == [
        10,
        1,
        2,
        2,
    ]
    with pytest.raises(EventSSLError, match="form"):
        download.list_archives("n-cars")


def test_download_rejects_http_202(serve_archive, tmp_path):
    serve_archive("/stalls")
    with pytest.raises(EventSSLError, match="HTTP 202"):
        eventssl.download("n-mnist", "data")
    assert not list(tmp_path.rglob("a.zip*"))


def test_list_archives_uses_figshare_download_host():
    assert all(
        archive.url.startswith("https://ndownloader.figshare.com/files/")
        for archive in download.list_archives("dvs-gesture")
    )
