"""`--verify-diagnostics`: compares diagnostics with the `expected-error` comments of the input."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mlir_resize.outcome import Diagnostic, Place

_EXPECTATION = re.compile(
    r"expected-(?P<severity>error|warning|remark|note)(?P<is_regex>-re)?\s*"
    r"(?:@(?P<place>[+-]\d+|above|below|unknown))?\s*\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass(frozen=True)
class _Expectation:
    written_at: Place
    line: int | None
    severity: str
    text: str
    pattern: str

    def is_met_by(self, diagnostic: Diagnostic) -> bool:
        same_place = (diagnostic.location.line, diagnostic.severity) == (self.line, self.severity)
        return same_place and re.search(self.pattern, diagnostic.message) is not None


def discrepancies(source: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    expectations = list(_expectations(source.split("\n")))
    missing, errors = list(expectations), []
    for diagnostic in diagnostics:
        try:
            met = [each for each in expectations if each.is_met_by(diagnostic)]
        except re.error as error:
            return [Diagnostic(diagnostic.location, f"invalid regex in an expectation: {error}")]
        if not met:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            errors.append(Diagnostic(diagnostic.location, message))
        elif unmet := [each for each in met if each in missing]:
            missing.remove(unmet[0])
    return errors + [
        Diagnostic(each.written_at, f'expected {each.severity} "{each.text}" was not produced')
        for each in missing
    ]


def _expectations(lines: list[str]) -> Iterator[_Expectation]:
    matches = {n: m for n, line in enumerate(lines, start=1) if (m := _EXPECTATION.search(line))}
    for number, match in matches.items():
        place, line = match["place"] or "+0", number
        if place in ("above", "below"):
            while line in matches:
                line += 1 if place == "below" else -1
        elif place != "unknown":
            line += int(place)
        # With -re, the parts of the text that are in {{ }} again are regular expressions.
        parts = re.split(r"\{\{(.*?)\}\}", match["text"]) if match["is_regex"] else [match["text"]]
        pattern = "".join(f"(?:{p})" if n % 2 else re.escape(p) for n, p in enumerate(parts))
        yield _Expectation(
            Place("-", number, match.start() + 1),
            None if place == "unknown" else line,
            match["severity"],
            match["text"],
            pattern,
        )
