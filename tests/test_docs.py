"""The manual against the product."""

import re
from pathlib import Path

import pytest

from docs import generate
from streamdetect.adapters.settings import load_config
from streamdetect.domain.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_pages_are_current():
    assert [path.name for path, text in generate.pages().items() if path.read_text() != text] == [], (
        "run make docs"
    )


def test_config_yaml_holds_the_defaults():
    assert load_config(ROOT / "config.yaml", {}, []) == Config()


def test_the_example_rules_load(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "rules.md").read_text(), re.DOTALL)[1]
    (tmp_path / "config.yaml").write_text(example)
    assert len(load_config(tmp_path / "config.yaml", {}, []).rules) == example.count("- match")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
