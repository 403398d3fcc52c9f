"""`batch.json`: what a batch's results were made from, so that a second run knows which still hold."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import OutputError
from ..io.companions import files_of
from ..io.offline import is_address, without_secrets
from ..io.staging import whole_file

NAME = "batch.json"
VERSION = 2  # of the format, which this module defines
_CACHES = ("-shm", ".qix", ".sbn", ".sbx", ".ovr", ".gfs", ".lock")  # what a GIS may add by looking at a file

Stamp = dict[str, list[int]]


@dataclass
class Record:
    """The checksums of the `files` that all scenes share, the `settings`, and the `scenes` that are done."""

    path: Path
    files: dict[str, str]
    settings: dict[str, Any]
    scenes: dict[str, Stamp] = field(default_factory=dict)

    @classmethod
    def of(cls, output: Path, inputs: list[Path], settings: dict[str, Any]) -> "Record":
        """The record of a batch that has not begun."""
        files = {str(file): _checksum(file) for path in inputs for file in _content(path)}
        hidden = {name: without_secrets(value) for name, value in settings.items() if is_address(value)}
        return cls(output / NAME, files, json.loads(json.dumps(settings | hidden, default=str)))

    @property
    def _terms(self) -> dict[str, Any]:
        return {"version": VERSION, "files": self.files, "settings": self.settings}

    def resume(self, scenes: Mapping[str, tuple[Path, Path]]) -> None:
        """Take over the scenes that the stored record has. Each name has its source and its summary."""
        try:
            stored = json.loads(self.path.read_bytes())
            stored = self._from_version_1(stored, scenes) if stored["version"] == 1 else stored
            same = all(stored[key] == value for key, value in self._terms.items())
            self.scenes = dict(stored["scenes"])
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise OutputError(f"{self.path} is damaged. {_REMEDY}") from error
        if not same:
            raise OutputError(
                f"{self.path.parent} holds a batch with another map or other settings, or the map has "
                f"changed since. {_REMEDY}"
            )

    def save(self) -> None:
        content = self._terms | {"scenes": self.scenes}
        with whole_file(self.path, overwrite=True) as staged:
            staged.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n", "utf-8")

    def _from_version_1(
        self, stored: dict[str, Any], scenes: Mapping[str, tuple[Path, Path]]
    ) -> dict[str, Any]:
        """That has only the size and time of each input's main file, so the results' times must tell."""
        began, now = self.path.stat().st_mtime, {name: Path(name).stat() for name in self.files}
        known = {name: [now[name].st_size, now[name].st_mtime] for name in stored["files"] if name in now}
        same = known and known == stored["files"] and all(each.st_mtime <= began for each in now.values())
        stamps = {name: stamp_of(source) for name, (source, summary) in scenes.items() if summary.exists()}
        done = {
            name: stamp
            for name, stamp in stamps.items()
            if scenes[name][1].stat().st_mtime
            >= max([began, *(max(each[1:]) / 1e9 for each in stamp.values())])
        }
        return stored | {"version": VERSION, "files": self.files if same else {}, "scenes": done}


_REMEDY = "Choose another folder, or match every scene again with --overwrite (overwrite=True in Python)."


def stamp_of(scene: Path) -> Stamp:
    """The size and times of each file of a scene. Even renaming an older file over one changes them."""
    states = {str(file): file.stat() for file in _content(scene)}
    return {name: [each.st_size, each.st_mtime_ns, each.st_ctime_ns] for name, each in states.items()}


def _content(path: Path) -> list[Path]:
    return [file for file in files_of(path) if file.stat().st_size and not file.name.endswith(_CACHES)]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
