"""Show on standard error what a long run is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console


class Progress:
    """A bar in a terminal or a notebook, and a line for each finished stage in a log."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown

    @contextmanager
    def stage(self, name: str) -> Iterator[Callable[[float], None]]:
        """Yields a function to call with the share of the stage that is done."""
        console, started = Console(stderr=True), time.perf_counter()
        live = self.shown and (console.is_terminal or console.is_jupyter)
        columns = (
            "{task.description}",
            rich.progress.BarColumn(),
            rich.progress.TimeElapsedColumn(),
        )
        bar = rich.progress.Progress(*columns, console=console, transient=True)
        task = bar.add_task(name, total=None)
        try:
            if live:
                bar.start()
            yield lambda share: bar.update(task, total=1, completed=share)
        finally:
            if live:
                bar.stop()
        if not console.is_jupyter:
            self.say(f"{name}: {time.perf_counter() - started:.1f} s")

    def say(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr)
