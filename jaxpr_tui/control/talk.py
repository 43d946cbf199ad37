"""The slides of a deck, each with a session of its own, traced ahead one after another."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence

from jaxpr_tui.control.controller import Controller
from jaxpr_tui.control.options import Options
from jaxpr_tui.loading.deck import Slide
from jaxpr_tui.loading.spares import Spares
from jaxpr_tui.program.errors import UserError, describe, usage_error
from jaxpr_tui.program.limits import MAX_TRACING_SLIDES
from jaxpr_tui.render.spans import Line, Span
from jaxpr_tui.view.effects import Effect, ListSlides, TurnSlide
from jaxpr_tui.view.pages.base import Menu
from jaxpr_tui.view.session import Session

_SLOW = 10.0  # Seconds after which a slide no longer holds up the ones behind it.
_PASSING = 0.3  # Seconds between turns that come from a key being held down.


# From the words of a slide's command, and the directory of its deck.
SlideReader = Callable[[Sequence[str], str], Options]


class Talk:
    """A `SessionSource` whose session is that of the slide on show."""

    def __init__(self, slides: Sequence[Slide], directory: str, read: SlideReader) -> None:
        self.slides = slides
        self.controllers = [_controller(slide, directory, read) for slide in slides]
        self._turned_at = -_PASSING
        self._is_leafing = False
        self.keep(lambda _: True)

    def keep(self, is_wanted: Callable[[Slide], bool]) -> None:
        """Start again, with only some of the slides."""
        pairs = list(zip(self.slides, self.controllers, strict=True))
        for slide, controller in pairs:
            if not is_wanted(slide):
                controller.close()
        self.slides = [slide for slide, _ in pairs if is_wanted(slide)]
        self.controllers = [controller for slide, controller in pairs if is_wanted(slide)]
        self.index = 0
        for number, controller in enumerate(self.controllers, 1):
            controller.session.set_slide(number, len(self.slides))

    @property
    def _current(self) -> Controller:
        return self.controllers[self.index]

    @property
    def session(self) -> Session:
        return self._current.session

    def set_waker(self, wake: Callable[[], object]) -> None:
        for controller in self.controllers:
            controller.set_waker(wake)

    def use_spares(self, spares: Spares) -> None:
        for controller in self.controllers:
            controller.use_spares(spares)

    def pump(self) -> list[Effect]:
        effects: list[Effect] = []
        before = self.index
        for effect in self._current.pump():
            if isinstance(effect, TurnSlide):
                self.show(self.index + effect.by)
            elif isinstance(effect, ListSlides):
                entries = [(f"{i + 1:>3}", s.caption.title) for i, s in enumerate(self.slides)]
                self.offer("slides", entries, self.show).move_to(self.index)
            else:
                effects.append(effect)
        # The repaint of a new slide comes first, and the processes can wait for the next call.
        is_passing = self._is_leafing and time.monotonic() - self._turned_at < _PASSING
        if not is_passing and (self.index == before or not self._current.has_started):
            self._work_ahead()
        return effects

    def show(self, index: int) -> None:
        last_key, now = self.session.workspace.last_key, time.monotonic()
        self.index = max(0, min(index, len(self.slides) - 1))
        self.session.workspace.note_key(last_key)
        self._is_leafing, self._turned_at = now - self._turned_at < _PASSING, now

    def offer(
        self, title: str, entries: list[tuple[str, str]], choose: Callable[[int], None]
    ) -> Menu:
        """Each entry is a name and a description."""

        def line(index: int) -> Line:
            return [Span(f"{entries[index][0]}  ", "heading"), Span(entries[index][1])]

        def go(_: object, index: int) -> None:
            self.session.offer(None)
            choose(index)

        menu = Menu(title, len(entries), line, go)
        self.session.offer(menu)
        return menu

    def _work_ahead(self) -> None:
        """Only the slide on show keeps its process, which makes a change of transforms quick."""
        current, *others = self.controllers[self.index :] + self.controllers[: self.index]
        for controller in filter(lambda other: other.has_started, others):
            controller.pump(is_shown=False)
            if not controller.loader.is_busy:
                controller.stop_child()
        tracing = [controller for controller in others if controller.loader.is_busy]
        if not current.has_started:
            if len(tracing) >= MAX_TRACING_SLIDES:
                _make_room(tracing)
            if len(tracing) < MAX_TRACING_SLIDES:
                current.start()
        elif (job := current.session.loaded.job) and current.session.loaded.programs:
            current.loader.warm(job)
        loadings = [c.session.loaded.loading for c in self.controllers if c.has_started]
        is_held_up = any(time.monotonic() - it.started < _SLOW for it in filter(None, loadings))
        if is_held_up or len(tracing) + 1 >= MAX_TRACING_SLIDES:
            return
        for controller in filter(lambda other: not other.has_started, others):
            controller.start()
            if controller.session.loaded.loading:
                break

    def interrupt(self) -> list[Controller]:
        return [waiting for controller in self.controllers for waiting in controller.interrupt()]

    def rehearse(self) -> Iterator[tuple[Slide, Session, list[str]]]:
        """Each slide, with whatever is wrong with it."""
        for slide, controller in zip(self.slides, self.controllers, strict=True):
            controller.start()
            controller.finish()
            loaded = controller.session.loaded
            faults = describe(loaded.failure) if loaded.failure else list(controller.refusals)
            faults += controller.session.answers.errors
            if loaded.job and not (faults or loaded.programs):
                faults.append("It traced no program.")
            controller.close()
            yield slide, controller.session, faults

    def close(self) -> None:
        for controller in self.controllers:
            controller.close()


def _make_room(tracing: list[Controller]) -> None:
    """Put off the slide that is furthest ahead. A script is never cut short for another slide."""
    for controller in reversed(tracing):
        if not controller.loader.is_running_script and controller.session.loaded.loading:
            controller.put_off()
            tracing.remove(controller)
            return


def _controller(slide: Slide, directory: str, read: SlideReader) -> Controller:
    try:
        if slide.fault:
            raise usage_error(slide.fault)
        options = (
            Options() if slide.words is None else read(slide.words, os.path.abspath(directory))
        )
        return Controller(options, slide.caption)
    except UserError as error:
        return Controller(Options(), slide.caption, error.failure)
