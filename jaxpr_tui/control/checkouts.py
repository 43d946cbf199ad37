"""Telling which checkout each side of a diff lies in, so that it imports its own packages."""

from __future__ import annotations

import os
import re
from pathlib import Path

from jaxpr_tui.protocol.job import Job

_MARKS = ((".git",), ("pyproject.toml", "setup.py"))  # Of the root of a checkout, surest first.


def with_checkouts(old: Job, new: Job) -> tuple[Job, Job]:
    here = Path(old.directory or os.curdir).resolve()
    before, after = (_directory_of(job, here) for job in (old, new))
    roots = _marked_roots(before, after) or _differing_roots(before, after, here)
    if roots is None:
        return old, new
    first, second = map(str, roots)
    return _preferring(old, first, second), _preferring(new, second, first)


def _preferring(job: Job, own: str, other: str) -> Job:
    return job._replace(source=job.target._replace(checkouts=(own, other))) if job.target else job


def _directory_of(job: Job, here: Path) -> Path:
    """Of its file. A module, or the side that a snapshot stands for, is taken to be here."""
    place = re.match(r"(.*?\.py)(?=:)|[^:]*", job.source[0].strip())
    if job.file or place is None:
        return here
    if place[1] or os.sep in place[0]:
        return (here / os.path.expanduser(place[0])).resolve().parent
    package = here.joinpath(*place[0].split(".")[:-1])
    return package if os.path.isdir(package) else here


def _marked_roots(before: Path, after: Path) -> tuple[Path, Path] | None:
    for marks in _MARKS:
        old, new = (_root(directory, marks) for directory in (before, after))
        if old and new and old != new:
            return old, new
    return None


def _root(directory: Path, marks: tuple[str, ...]) -> Path | None:
    around = (directory, *directory.parents)
    return next((it for it in around if any(os.path.exists(it / mark) for mark in marks)), None)


def _differing_roots(before: Path, after: Path, here: Path) -> tuple[Path, Path] | None:
    """Two copies of one tree differ in their roots, and in nothing below those."""
    if before == after:
        return None
    while before.name == after.name:
        before, after = before.parent, after.parent
    # Against a snapshot, or a file at another depth, all the way up to where the two part counts.
    return _outermost(before, after, here), _outermost(after, before, here)


def _outermost(own: Path, other: Path, here: Path) -> Path:
    if other != here or own.is_relative_to(here):
        return own
    apart = [it for it in (own, *own.parents) if not here.is_relative_to(it)]
    return apart[-1] if apart and apart[-1].parent == here.parent else own
