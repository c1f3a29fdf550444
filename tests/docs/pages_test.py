"""Links and named files exist, the README lists every page, and the op reference is current."""

import re

import pytest
from pages import PAGES, ROOT, prose_of

from reference import reference


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    prose = prose_of(page)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
    for path in re.findall(r"`((?:src|tests|tools|bench|examples|cmake|include)/[\w/.*-]+)`", prose):
        assert any(ROOT.glob(path)), path


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_op_reference_is_current():
    assert (ROOT / "docs/ops.md").read_text().splitlines() == reference().splitlines(), "run ./dev docs"
