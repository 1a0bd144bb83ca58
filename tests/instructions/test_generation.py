import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

import pytest
from lark import Lark

from treediff.instructions import registry
from treediff.instructions.api import ask, edit
from treediff.instructions.decoding import format_grammar
from treediff.instructions.errors import InstructionError
from treediff.instructions.examples import Neighborhood, list_examples, split_clauses
from treediff.instructions.generation import vote_on_programs
from treediff.instructions.mentions import find_mentions
from treediff.instructions.values import Answer, Design
from treediff.language_models.endpoint import Endpoint
from treediff.language_models.files import ModelError
from treediff.languages.design.parser import parse_design

SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PART = "(Design 99 99 mm (Fill #000 (- (Rect 50 50 90 90) (Circle 9 50 50) (Ring 5 50 50 (Circle 2 80 50)))))"  # noqa: E501
DELETE_BOLTS, DELETE_BORE = "select(role='bolt hole').delete()", "select(role='bore').delete()"


def vote(programs, instruction="remove them"):
    return vote_on_programs(Counter(programs), Design(parse_design(PART)), instruction, Design)


def test_vote_counts_results_and_not_texts():
    trace = vote({DELETE_BORE: 5, DELETE_BOLTS: 4, "select(size='smallest').delete()": 3})
    assert str(trace[-1].output) == "square body, bore"


@pytest.mark.parametrize(
    ("programs", "message"),
    [
        ({DELETE_BORE: 5, DELETE_BOLTS: 5}, "ambiguous"),
        ({DELETE_BORE: 3, "select(kind='star').delete()": 7}, "no shape has kind 'star'"),
        ({DELETE_BORE: 1, "count()": 9}, "use ask"),
        ({}, "not understood"),
    ],
)
def test_vote_refuses_without_a_majority(programs, message):
    with pytest.raises(InstructionError, match=message):
        vote(programs)


@pytest.mark.parametrize("instruction", ["remove the red one", "remove 3 mm from the bore"])
def test_steps_must_use_mentioned_values(instruction):
    with pytest.raises(InstructionError, match="make no use of"):
        vote({DELETE_BORE: 9}, instruction)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('1/4" wide', "0.25in"), ("2,5 mm", "2.5mm"), ("forty-five percent", "45%"),
        ("make it 6 in diameter", "6"), ("20 by 30 mm", "20mm"), ("twice as big", "2x"),
    ],
)  # fmt: skip
def test_amounts_come_from_the_instruction(text, expected):
    assert expected in find_mentions(text).list_amounts()


def test_colors_come_from_the_instruction():
    assert find_mentions("turn the Dark Blue light #fa0").colors == ("#fa0", "darkblue")


def test_clauses_split_before_verbs_only():
    clauses = split_clauses("swap the red and green dots and delete the star", list_examples())
    assert clauses == ["swap the red and green dots", "delete the star"]


def test_each_clause_is_carried_out():
    result = edit(PART, "delete the bolt holes and delete the bore", model=SMALLEST_MODEL)
    assert str(result) == "(Design 99 99 mm (Fill #000000 (Rect 50 50 90 90)))"


def test_grammar_accepts_the_examples():
    for instruction, steps in list(list_examples().items())[::20]:
        grammar = format_grammar(registry.get_modules().values(), find_mentions(instruction))
        assert Lark(grammar, parser="lalr").parse(steps + "\n"), instruction


def test_nearest_examples_share_the_operation():
    examples = list_examples()
    nearest = Neighborhood("rotate the pentagon by 7 degrees", examples).find_nearest(3)
    assert all("rotate(" in examples[text] for text in nearest[-2:])


def test_local_model_follows_an_instruction():
    result = edit(PART, "delete the bolt holes", model=SMALLEST_MODEL)
    assert "Ring" not in str(result) and "(Circle 9 50 50)" in str(result)


def test_registered_module_joins_the_grammar_and_the_prompt(monkeypatch):
    monkeypatch.setattr(registry, "_modules", dict(registry.get_modules()))

    @registry.register_module
    class Price(registry.Module):
        name = "PRICE"
        output_type = Answer
        examples: ClassVar = {
            "what does it cost to cut?": "price()",
            "what is the cost of cutting the slots?": "select(kind='slot').price()",
            "how much will it cost?": "price()",
        }

        def execute(self, program, shapes):
            return Answer(f"{len(shapes.shapes)} euros")

    assert ask(PART, "what would it cost to cut?", model=SMALLEST_MODEL).answer == "7 euros"


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_body(200, {"data": [{"id": "listed-model"}]})

        def do_POST(self):
            mock.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.authorization = self.headers["Authorization"]
            if mock.response is None:
                mock.released.wait(10)
            else:
                self.send_body(*mock.response)

        def send_body(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.url, mock.released = f"http://127.0.0.1:{mock.server_port}/v1", threading.Event()
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.released.set()
        mock.shutdown()


def test_endpoint_replies_are_parsed_and_voted_on(server, monkeypatch):
    monkeypatch.setenv("TREEDIFF_API_KEY", "test-key")
    replies = [f"Steps: drawing.{DELETE_BORE}", f"```python\n{DELETE_BORE}\n```", "import os"]
    server.response = 200, {"choices": [{"message": {"content": text}} for text in replies]}
    assert "(Circle 9" not in str(edit(PART, "remove the bore", model=server.url))
    assert (server.body["model"], server.authorization) == ("listed-model", "Bearer test-key")
    assert "5 bolt holes" in server.body["messages"][1]["content"]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((500, {"error": "overloaded"}), "HTTP 500: .*overloaded"),
        ((200, {"choices": 1}), "OpenAI-compatible"),
        (None, "timed out after 0.5 seconds"),
    ],
)
def test_endpoint_failure_has_a_one_line_cause(server, response, message):
    server.response = response
    with pytest.raises(ModelError, match=f"^[^\n]*{message}[^\n]*$"):
        Endpoint(server.url + "#name", timeout=0.5).sample_replies("", "", 1)
