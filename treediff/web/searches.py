"""The searches in progress: at most one for each open page, and a fixed number in total."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from treediff.errors import TreediffError
from treediff.result import Result

POLL_INTERVAL = 0.025  # seconds. Of several results within one interval, only the last is sent

Record = dict[str, Any]
Solve = Callable[[Callable[[], bool], Callable[[Result], None]], Result]
"""Takes the `stopped` and `improved` callbacks of `Solver.solve`."""
Describe = Callable[[Result, bool], Record]
"""Takes a result, and whether it is final."""


class BusyError(TreediffError):
    """Other requests occupy every slot."""


class Search:
    """Runs on a worker thread, and is polled from the event loop."""

    def __init__(self, pool: ThreadPoolExecutor, solve: Solve, describe: Describe) -> None:
        self.stop_event = threading.Event()
        self._get_latest_record: Callable[[], Record] | None = None
        self._first_record: Record | None = None
        self.future = asyncio.wrap_future(pool.submit(self._run_solver, solve, describe))

    def _run_solver(self, solve: Solve, describe: Describe) -> Record | None:
        def report_result(result: Result) -> None:
            # The first record is built here, where it does not compete with the search for the GIL.
            if self._first_record is None:
                self._first_record = describe(result, False)
            else:
                self._get_latest_record = partial(describe, result, False)

        if self.stop_event.is_set():  # while it was queued
            return None
        try:
            return describe(solve(self.stop_event.is_set, report_result), True)
        finally:
            self._get_latest_record = None  # it holds the full-size picture

    async def iter_records(
        self, is_disconnected: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[Record]:
        """Yield each better result, then the final one. A disconnection stops the search."""
        has_sent_first = False
        try:
            while not (await asyncio.wait([self.future], timeout=POLL_INTERVAL))[0]:
                if await is_disconnected():
                    return
                if self._first_record and not has_sent_first:
                    has_sent_first = True
                    yield self._first_record
                elif get_record := self._get_latest_record:
                    self._get_latest_record = None
                    yield await asyncio.to_thread(get_record)
            if final_record := self.future.result():
                yield final_record
        finally:
            self.stop_event.set()


class SearchPool:
    """It is used only from the event loop, so it needs no lock."""

    def __init__(self, max_searches: int) -> None:
        self.max_searches = max_searches
        self._executor = ThreadPoolExecutor(max_searches, "search")
        self._search_by_page: dict[str, Search] = {}

    def start_search(self, page_id: str, solve: Solve, describe: Describe) -> Search:
        """Stops the previous search of `page_id`, whose result is stale."""
        searches = self._search_by_page
        if stale_search := searches.pop(page_id, None):
            stale_search.stop_event.set()
        if sum(not search.stop_event.is_set() for search in searches.values()) >= self.max_searches:
            raise BusyError(
                f"the server is at its limit of {self.max_searches} searches at once: retry shortly"
            )
        search = searches[page_id] = Search(self._executor, solve, describe)

        def remove_search(future: "asyncio.Future[Record | None]") -> None:
            with suppress(asyncio.CancelledError):
                future.exception()  # retrieved, so that asyncio does not log an abandoned error
            if searches.get(page_id) is search:
                del searches[page_id]

        search.future.add_done_callback(remove_search)
        return search

    def stop_searches(self) -> None:
        for search in self._search_by_page.values():
            search.stop_event.set()

    def close(self) -> None:
        self.stop_searches()
        self._executor.shutdown()
