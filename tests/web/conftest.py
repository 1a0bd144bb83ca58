"""One server, one mock language model and one browser of each installed kind for all tests."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright
from web_support import TIMEOUT, Workbench, run_server

import treediff
from treediff.web.guard import Limits

STEPS_BY_INSTRUCTION = {
    "let the bolt holes be 8 mm": "select(role='bolt hole').resize(diameter='8mm')",
    "how many holes has it got?": "select(role='hole').count()",
    "take away <i>the star</i>": "select(kind='star').delete()",
}


class MockModelHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        (steps,) = (steps for text, steps in STEPS_BY_INSTRUCTION.items() if text in request)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": steps}}]}).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture(scope="session")
def server():
    with HTTPServer(("127.0.0.1", 0), MockModelHandler) as model:
        threading.Thread(target=model.serve_forever).start()
        model_name = f"http://127.0.0.1:{model.server_port}/v1#mock"
        limits = Limits(megabytes=1, seconds=20)
        with run_server(treediff.Solver(), limits, model_name=model_name) as server:
            yield server
        model.shutdown()


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server.url, timeout=TIMEOUT, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def context(playwright, request):
    """Chromium is required. The others run if `playwright install` has installed them."""
    browser_type, path = getattr(playwright, request.param), None
    if request.param == "chromium":
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    elif not Path(browser_type.executable_path).exists():
        pytest.skip(f"{request.param} is not installed")
    with browser_type.launch(executable_path=path) as browser:
        yield browser.new_context(has_touch=True)


@pytest.fixture(scope="module")
def page(context):
    return context.new_page()


@pytest.fixture
def workbench(page, server):
    """The page with no saved work. Tests share one tab, since each new one costs a process."""
    failures = []
    listeners = {
        "pageerror": lambda error: failures.append(error),
        "request": lambda r: (
            r.url.startswith(("http://127.0.0.1", "data:", "blob:")) or failures.append(r.url)
        ),
    }
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{server.url}/icon.svg")
    page.evaluate("new Promise(done => indexedDB.deleteDatabase('treediff').onsuccess = done)")
    for event, listener in listeners.items():
        page.on(event, listener)
    workbench = Workbench(page)
    workbench.open_url(server.url)
    yield workbench
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.wait_for_selector("[data-saved=true]")
    assert not failures
