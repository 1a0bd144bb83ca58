"""Turning SIGINT and SIGTERM into a request to stop."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass


@dataclass
class Interrupt:
    exit_status: int = 0  # 128 plus the signal's number, once one has arrived

    def is_set(self) -> bool:
        return bool(self.exit_status)


@contextmanager
def catch_interrupts() -> Iterator[Interrupt]:
    interrupt = Interrupt()

    def handle_signal(signal_number: int, _frame: object) -> None:
        interrupt.exit_status = 128 + signal_number

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield interrupt
