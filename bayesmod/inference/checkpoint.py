"""Keep a run's whole state on disk, so that it can go on after a crash.

The file holds arrays and JSON. Reading it runs no code, and makes only the classes it is given.
"""

import json
import os
import time
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bayesmod.arrays import Array
from bayesmod.errors import InputError
from bayesmod.inference.store import CHECKPOINT, check_destination

VERSION = 1
#: The least time between two writes. A slow write stretches it.
INTERVAL_SECONDS, MOST_SHARE_OF_TIME = 3.0, 0.02


class Checkpoint:
    """`identity` says what the run is of. Without a `folder`, nothing is kept."""

    def __init__(self, folder: str | Path | None, identity: Mapping[str, str]) -> None:
        self.path = None if folder is None else Path(folder) / CHECKPOINT
        self.identity = identity
        self._due = time.monotonic() + INTERVAL_SECONDS
        if self.path:
            check_destination(self.path.parent)

    @property
    def is_due(self) -> bool:
        return self.path is not None and time.monotonic() >= self._due

    def refuse_to_replace(self) -> None:
        if self.path and self.path.exists() and not self._read()[0]["finished"]:
            raise InputError(
                f"{self.path} holds an unfinished run. Go on with --resume (resume=True), "
                "or delete that file to start again."
            )

    def load(self, classes: Iterable[type]) -> Any:
        """The state that was saved, or None if the run never got that far."""
        if self.path is None:
            raise InputError("there is nothing to resume from. Give the `checkpoint` folder.")
        if not self.path.exists():
            if any(self.path.parent.glob("*.nc")):
                raise InputError(
                    f"{self.path.parent} holds a finished fit, and no run to resume. "
                    "To calibrate again, leave out --resume."
                )
            return None
        record, arrays = self._read()
        for part, digest in self.identity.items():
            if record["identity"].get(part) != digest:
                raise self.changed(part)
        return _decode(record["state"], arrays, {kind.__name__: kind for kind in classes})

    def changed(self, part: str) -> InputError:
        return InputError(
            f"the run in {self.path} cannot be resumed, because the {part} changed since it began. "
            "Undo the change, or delete that file to start again."
        )

    def save(self, state: object, finished: bool = False) -> None:
        if self.path is None:
            return
        started, arrays = time.monotonic(), dict[str, Any]()
        record = {"version": VERSION, "identity": self.identity, "finished": finished}
        text = json.dumps({**record, "state": _encode(state, arrays)})
        draft = self.path.with_name(f"{CHECKPOINT}.writing")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, record=np.frombuffer(text.encode(), np.uint8), **arrays)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written ({error}). Make room.") from error
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, (now - started) / MOST_SHARE_OF_TIME)

    def _read(self) -> tuple[dict[str, Any], dict[str, Array]]:
        assert self.path is not None
        try:
            with self.path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                arrays = dict(file)
            record = json.loads(arrays["record"].tobytes())
            if record["version"] == VERSION:
                return record, arrays
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            pass
        raise InputError(
            f"{self.path} is damaged, or from another version. Delete it to start again."
        )


def _encode(item: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(item, np.generic):
        return item.item()
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, list | tuple):
        return [_encode(part, arrays) for part in item]
    if isinstance(item, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = item
        return {"kind": "array", "content": name}
    if isinstance(item, np.random.Generator):
        return {"kind": "generator", "content": item.bit_generator.state}
    parts = item if isinstance(item, dict) else vars(item)
    content = {name: _encode(part, arrays) for name, part in parts.items()}
    return {"kind": type(item).__name__, "content": content}


def _decode(item: Any, arrays: Mapping[str, Array], classes: Mapping[str, type]) -> Any:
    if isinstance(item, list):
        return [_decode(part, arrays, classes) for part in item]
    if not isinstance(item, dict):
        return item
    kind, content = item["kind"], item["content"]
    if kind == "array":
        return arrays[content]
    if kind == "generator":
        rng = np.random.default_rng()
        rng.bit_generator.state = content
        return rng
    parts = {name: _decode(part, arrays, classes) for name, part in content.items()}
    if kind == "dict":
        return parts
    if kind not in classes:
        raise InputError(f"the checkpoint holds an unknown '{kind}'. Delete it to start again.")
    restored: Any = object.__new__(classes[kind])
    vars(restored).update(parts)
    return restored
