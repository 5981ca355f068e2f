"""Finding a piece of text as a reader would: whatever its case, width, accents, script and spacing."""

import re

from tiered_memory.language.terms import fold


class Needle:
    def __init__(self, text: str) -> None:
        self._pattern = re.compile(r"\s+".join(map(re.escape, fold(text).split())) or "(?!)")

    def is_in(self, text: str) -> bool:
        return self._pattern.search(fold(text)) is not None

    def places(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each match."""
        if text.isascii():
            return [found.span() for found in self._pattern.finditer(fold(text))]
        # Folding may lengthen a character or drop it, so each folded one keeps the place that it came from.
        folded = {character: fold(character) for character in set(text)}
        origins = [place for place, character in enumerate(text) for _ in folded[character]] + [len(text)]
        matches = self._pattern.finditer("".join(folded[character] for character in text))
        return [(origins[each.start()], max(origins[each.end()], origins[each.end() - 1] + 1)) for each in matches]
