"""The server on a real port, as its page and other programs call it."""

import gc
import io
import json
import mimetypes
import signal
import subprocess
import threading
from contextlib import contextmanager

import httpx
import pytest
from PIL import Image
from support import command
from web_support import (
    DISC,
    FLANGE,
    TIMEOUT,
    BlockingSolver,
    create_plate,
    encode_picture,
    run_server,
)

import treediff
from treediff import export
from treediff.errors import UsageError
from treediff.web.examples import load_examples
from treediff.web.guard import Limits
from treediff.web.memory import MemoryBudget
from treediff.web.searches import Search
from treediff.web.server import Server


def post_picture(client, picture=DISC, **settings):
    return client.post("/api/solve", content=picture, params={"page": "a", **settings})


def post_edit(client, program=FLANGE, **edit):
    return client.post("/api/edit", json={"program": program, "dsl": "design", "edit": edit})


def parse_lines(response):
    return list(map(json.loads, response.text.splitlines()))


def test_server_listens_on_loopback_only(client):
    assert client.base_url.host == "127.0.0.1"
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_stream_ends_with_the_final_answer(client):
    *earlier, last = parse_lines(post_picture(client, crop=False))
    assert not any(answer["final"] for answer in earlier)
    assert (last["final"], last["verdict"], last["frame"]) == (True, "solved", [0, 0, 128])
    assert last["svg"].encode() == export.encode(treediff.parse(last["program"]), ".svg")
    assert {"coloured", "outlines", "kind", "score", "primitives", "size"} <= set(last)


def test_search_continues_from_start_in_its_language(client):
    last = parse_lines(post_picture(client, start="(Circle 4 8 8)", dsl="csg2d"))[-1]
    assert last["program"] == "(Circle 5 8 8)"


def test_every_example_is_a_picture(client):
    for example in client.get("/api/setup").json()["examples"]:
        picture = Image.open(io.BytesIO(client.get(f"/api/examples/{example['name']}").content))
        assert len(picture.convert("L").getcolors()) > 1
    assert client.get("/api/examples/absent").status_code == 404


@pytest.mark.parametrize("dsl", ["csg2d", "csg2d-fine", "rainbow", "tinysvg"])
def test_examples_of_a_language_are_written_in_it(dsl):
    assert {example.dsl for example in load_examples([dsl]).values()} == {dsl}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example:80"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
    ],
)
def test_other_hosts_and_origins_are_rejected(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/picture", content=DISC, headers=headers).status_code == status


def test_request_cannot_name_a_file(client, tmp_path):
    (module := tmp_path / "language.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (picture := tmp_path / "disc.png").write_bytes(DISC)
    (saved := tmp_path / "saved.txt").write_text(FLANGE)
    text = {"program": "(Circle 5 8 8)", "dsl": str(module)}
    for response in (
        client.post("/api/draw", json=text),
        client.post("/api/export/svg", json=text),
        post_picture(client, start=text["program"], dsl=str(module)),
    ):
        assert "the language must be one of" in response.json()["error"]
    assert "not installed" in client.post("/api/load", content=json.dumps(text)).json()["error"]
    assert not (tmp_path / "ran").exists()
    assert client.post("/api/load", content=bytes(saved)).status_code == 400
    assert post_picture(client, checkpoint=str(picture)).status_code == 400
    assert parse_lines(post_picture(client, bytes(picture))) == [{"error": "not a picture"}]


@pytest.mark.parametrize(
    ("picture", "settings", "message"),
    [
        (bytes(1_000_001), {}, "over the limit of 1 MB"),
        (iter([DISC]), {}, "must state its length"),
        (DISC, {"seconds": 21}, "at most 20 seconds"),
        (DISC, {"seconds": "nan"}, "greater than 0"),
        (DISC, {"seconds": "soon"}, "seconds: "),
        (DISC, {"input": "photo"}, "input must be"),
        (DISC, {"sheet": "a9"}, "sheet must be"),
        (DISC, {"start": "(Circle", "dsl": "csg2d"}, "line 1, column 8"),
        (DISC[:99], {}, "cut off"),
        (b"", {}, "empty"),
        (encode_picture(Image.new("1", (9000, 9000))), {}, "--max-memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_search_reports_its_cause(client, picture, settings, message):
    assert message in post_picture(client, picture, **settings).json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "content", "status"),
    [
        ("GET", "/absent.js", b"", 404),
        ("POST", "/api/setup", b"", 405),
        ("POST", "/api/draw", b"{", 400),
        ("POST", "/api/draw", b"\xff", 400),
        ("POST", "/api/fit", b"[\n", 400),
        ("POST", "/api/export/exe", b"{}", 400),
    ],
)
def test_every_error_has_one_format(client, method, path, content, status):
    headers = {"Content-Type": "application/json"}
    response = client.request(method, path, content=content, headers=headers)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_script_type_overrides_the_system_table():
    mimetypes.add_type("text/plain", ".js")
    with run_server(treediff.Solver(), Limits()) as server:
        response = httpx.get(f"{server.url}/main.js", trust_env=False)
    assert response.headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize(
    ("shape", "edit", "expected"),
    [
        ("(Polygon 0 0 9 0 9 9)", {"key": "points.1.y", "value": 2}, "(Polygon 0 0 9 2 9 9)"),
        ("(Path 0 0 (H 9) (V 9))", {"key": "segments.0.fillet", "value": 2}, "(H 9 2)"),
        ("(Mirror x 5 (Circle 1 2 3))", {"key": "axis", "value": "y"}, "(Mirror y 5"),
        ("(Circle 1 2 3)", {"key": "color", "value": "#ff0000"}, "(Fill #ff0000"),
        ("(Circle 1 2 3)", {"key": "tag", "value": 1}, "Circle has no parameter 'tag'"),
        ("(Circle 1 2 3)", {"key": "radius", "value": -1}, "at least 0, got -1"),
        ("(Circle 1 2 3)", {"key": "x", "value": "1) (Rect"}, "x must be a number"),
        ("(Ngon 5 0 0 3)", {"key": "count", "value": 3.5}, "an integer of at least 3"),
        ("(Grid 2 9 1 1 (Circle 1 2 3))", {"key": "columns", "value": 9999}, "the limit is"),
    ],
)
def test_set_parameter_changes_one_value_or_reports_why_not(client, shape, edit, expected):
    reply = post_edit(client, shape, operation="set", shape=0, **edit).json()
    assert expected in reply.get("error", reply.get("program"))


def test_move_follows_the_page_under_a_rotated_placement(client):
    program = "(Design 100 80 mm (Place 50 40 90) (Fill #000 (Circle 3 0 0)))"
    reply = post_edit(client, program, operation="move", shape=0, dx=5, dy=0).json()
    assert "(Circle 3 0 -5)" in reply["program"]


def test_memory_budget_blocks_until_bytes_are_released():
    budget, order = MemoryBudget(megabytes=100), []

    def reserve_second():
        with budget.reserve_bytes(60_000_000):
            order.append("second")

    with budget.reserve_bytes(60_000_000):
        (thread := threading.Thread(target=reserve_second)).start()
        thread.join(0.05)
        order.append("first")
    thread.join()
    assert (order, budget.available) == (["first", "second"], budget.capacity)


def test_large_png_export_reserves_its_pixels(client, server, monkeypatch):
    memory, reserved = server.context.memory, []

    def record_reservation(*_arguments, **_options):
        reserved.append(memory.capacity - memory.available)
        return b""

    monkeypatch.setattr(export, "encode", record_reservation)
    client.post("/api/export/png?size=8192", json={"program": FLANGE, "dsl": "design"})
    assert reserved[0] >= 4 * 8192**2


def test_stale_searches_stop_and_the_rest_are_capped():
    solver = BlockingSolver()
    with (
        run_server(solver, Limits(searches=2)) as server,
        httpx.Client(base_url=server.url, timeout=TIMEOUT, trust_env=False) as client,
    ):

        @contextmanager
        def start_search(page):
            with client.stream("POST", "/api/solve", content=DISC, params={"page": page}) as stream:
                lines = map(json.loads, stream.iter_lines())
                assert not next(lines)["final"]
                yield lines

        with start_search("a") as stale_lines, start_search("b"):
            rejection = post_picture(client, page="c")
            assert rejection.status_code == 429
            assert "limit of 2 searches" in rejection.json()["error"]
            with start_search("a"):
                assert next(stale_lines)["final"]
        # One search was replaced, and two were disconnected.
        assert all(solver.stop_semaphore.acquire(timeout=TIMEOUT) for _ in range(3))


def test_finished_searches_are_released(client):
    for page in range(8):
        post_picture(client, page=page, seconds=0.001)
    gc.collect()
    assert sum(type(item) is Search for item in gc.get_objects()) <= Limits.searches


def test_port_in_use_is_reported(client):
    with pytest.raises(UsageError, match=f"port {client.base_url.port}"):
        Server(treediff.Solver(), port=client.base_url.port)


def test_interrupt_during_a_search_exits_without_a_traceback():
    arguments = command("serve", "--port", "0", "--no-network", "--dsl", "csg2d")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for line in process.stderr for word in line.split() if "://" in word)
            setup = httpx.get(f"{url}/api/setup", trust_env=False).json()
            assert (setup["dsl"], setup["languages"]) == ("csg2d", ["csg2d"])
            picture = load_examples(["design"])["Logo"].png  # csg2d cannot match it
            options = {"content": picture, "timeout": TIMEOUT, "trust_env": False}
            with httpx.stream("POST", f"{url}/api/solve?page=a&seconds=30", **options):
                process.send_signal(signal.SIGINT)
                assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == ("", 0)
        finally:
            process.kill()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF"])
def test_picture_over_the_budget_is_reduced_and_keeps_its_scale(
    client, server, monkeypatch, file_format
):
    monkeypatch.setattr(server.context, "memory", MemoryBudget(megabytes=1))
    plate = create_plate(file_format=file_format, dpi=(508, 508))
    for settings in ({}, {"dpi": 508}):
        last = parse_lines(post_picture(client, plate, **settings))[-1]
        assert (last["size"], round(last["dpi"]), last["page"]) == ([200, 100], 508, [20, 10])
        assert "reduced to 1/2" in last["report"]
