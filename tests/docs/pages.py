"""The manual's pages, and the blocks of code in them."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK = re.compile(r"^( *<!-- not run: .+ -->\n)? *```(sh|python)\n((?:.*\n)*?) *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    runs: bool

    @property
    def commands(self):
        """Each line of a shell block, as it is written and as words."""
        lines = self.code.replace("\\\n", " ").splitlines()
        return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


def blocks(page):
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [Block(language, textwrap.dedent(code), runs=not excuse) for excuse, language, code in found]
