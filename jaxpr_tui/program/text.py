"""Words and figures for people, and the one place where foreign text is made harmless."""

from __future__ import annotations

import re

WORD = re.compile(r"[^\W_]+")


def escape_controls(text: str) -> str:
    """One line that cannot act on a terminal: whatever is not printable is spelt out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def _scaled(number: int, step: int, units: tuple[str, ...], is_open: bool = False) -> str:
    """With `is_open`, the last unit may have any number of digits."""
    power = 0
    while power + 1 < len(units) and number >= step ** (power + 1):
        power += 1
    if number >= step ** (power + 2) and not is_open:
        return f"2^{number.bit_length() - 1} {units[0]}"
    return f"{number / step**power:.1f} {units[power]}" if power else f"{number} {units[0]}"


def size_text(size: int | None) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    return "unknown" if size is None else _scaled(size, 1024, units)


def flops_text(flops: int | None) -> str:
    units = ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP")
    return "unknown" if flops is None else _scaled(flops, 1000, units)


def amount_text(number: int | None) -> str:
    """In at most six characters, as in 124.4M."""
    if number is None:
        return "?"
    text = _scaled(number, 1000, ("", "k", "M", "G", "T", "P", "E")).replace(" ", "")
    return text.replace("1000.0", "1000")


def duration_text(nanoseconds: int | None) -> str:
    return (
        "unknown"
        if nanoseconds is None
        else _scaled(nanoseconds, 1000, ("ns", "µs", "ms", "s"), True)
    )


def number_text(number: complex, digits: int = 3) -> str:
    """Short, and as it is written by hand: −0.045, 1.8e19, NaN."""
    if isinstance(number, bool):
        return str(number)
    if isinstance(number, complex):
        real, imaginary = number_text(number.real, digits), number_text(number.imag, digits)
        return f"{real}{'' if imaginary.startswith('−') else '+'}{imaginary}j"
    if number != number:
        return "NaN"
    if isinstance(number, int) or (abs(number) < 1e6 and number == round(number)):
        text = str(round(number))
    elif 10**digits <= abs(number) < 1e6:
        text = f"{number:.0f}"
    else:
        text = re.sub(r"e\+?(-?)0*", r"e\1", f"{number:.{digits}g}")
    return f"−{text[1:]}" if text.startswith("-") else text


def without_colours(output: str) -> str:
    """Colour codes are so common in logs that spelling them out would bury the text."""
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", output)
