import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import REPEAT

from treediff.languages.registry import ARRAY_LANGUAGES, load_language

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(
    scope="session", params=[*ARRAY_LANGUAGES, REPEAT], ids=lambda name: Path(name).stem
)
def language(request):
    return load_language(request.param)


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """Runs the command in this process and in an empty folder. Gives status, output and errors."""
    import signal

    from treediff.cli import main

    monkeypatch.chdir(tmp_path)
    interrupt = signal.getsignal(signal.SIGINT)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["treediff", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    yield call
    signal.signal(signal.SIGINT, interrupt)
