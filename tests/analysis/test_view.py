import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import netron
import pytest

import circletool
from circletool.analysis.view import served


@pytest.fixture
def path(tmp_path):
    builder = circletool.Builder()
    builder.build(builder.abs(builder.input("x", (2,)))).save(path := tmp_path / 'a "b".circle')
    (tmp_path / "notes.txt").write_text("private")
    return path


def fetch(url, resource):
    connection = HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=10)
    try:
        connection.request("GET", resource)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_only_the_model_is_served_and_only_on_loopback(path):
    with served(circletool.load(path), path.stem) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert b'content="/data/a__b_.circle"' in fetch(url, "/")[1]
        assert fetch(url, "/data/a__b_.circle") == (200, path.read_bytes())
        assert fetch(url, "/data/notes.txt")[0] == 404
        assert [fetch(url, f"/{format}.js")[0] for format in ("circle", "tflite", "tosa")] == [200] * 3


def test_command(cli, path, monkeypatch):
    calls = []
    monkeypatch.setattr(netron, "start", lambda _, address, browse: calls.append(address) or (address[0], 8123))
    monkeypatch.setattr("webbrowser.open", calls.append)
    monkeypatch.setattr(netron, "wait", lambda: None)
    finished = cli("view", path)
    assert (finished.status, calls) == (0, [("127.0.0.1", 0), "http://127.0.0.1:8123"])
    assert "http://127.0.0.1:8123" in finished.out


def test_a_port_in_use(cli, path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        finished = cli("view", path, "--no-browser", "--port", taken.getsockname()[1])
    assert (finished.status, finished.err[:29]) == (2, "error: cannot listen on port ")


def test_without_netron(cli, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "netron", None)
    finished = cli("view", path)
    assert finished.status == 2
    assert "[view]" in finished.err
