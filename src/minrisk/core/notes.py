"""A note on what was decided, for the analyst and for someone who only reads the report."""

from typing import Self


class Note(str):
    """A fact, and then any advice on how to decide otherwise. A report leaves the advice out."""

    #: A report's words for it, which are none if the page says it elsewhere.
    in_report: str

    def __new__(cls, fact: str, advice: str = "", *, in_report: str | None = None) -> Self:
        note = super().__new__(cls, f"{fact} {advice}" if advice else fact)
        note.in_report = fact if in_report is None else in_report
        return note


def in_report(notes: list[str]) -> list[str]:
    return [text for note in notes if (text := note.in_report if isinstance(note, Note) else note)]
