"""The manual against the product."""

import re
from pathlib import Path

import pytest

from docs import generate
from streamdetect.config import Config
from streamdetect.config.sources import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_config_yaml_is_current():
    assert generate.FILE.read_text() == generate.text(), "run make docs"


def test_config_yaml_holds_the_defaults():
    assert load_config(ROOT / "config.yaml", {}, []) == Config()


def test_the_example_rules_load(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "rules.md").read_text(), re.DOTALL)[1]
    (tmp_path / "config.yaml").write_text(example)
    assert len(load_config(tmp_path / "config.yaml", {}, []).rules) == example.count("- match")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
