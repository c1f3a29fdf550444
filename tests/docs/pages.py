"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^(?:<!-- From (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    origin: str  # The file that it is an excerpt of, if any.
    language: str
    text: str


def blocks_of(page):
    return [Block(*found) for found in FENCE.findall(page.read_text())]


def prose_of(page):
    return FENCE.sub("", page.read_text())
