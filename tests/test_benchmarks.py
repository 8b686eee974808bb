"""The speed benchmarks still run. Nothing here depends on how fast they are."""

import re
from importlib import import_module

import pytest

from benchmarks.speed import tables
from benchmarks.speed.run import ROOT, Run
from benchmarks.speed.sections import ON_REQUEST, PAGE, USUAL


@pytest.mark.parametrize("section", ["engine", "formats", "interfaces"])
def test_a_section_gives_full_tables(section, tmp_path):
    found = list(import_module(f"benchmarks.speed.sections.{section}").measure(Run(True, 1, tmp_path)))
    assert found
    for table in found:
        assert {len(row) for row in table.rows} == {len(table.columns)}
        assert table.markdown("command").startswith(f"| {table.columns[0]} |")


def test_the_page_has_a_place_for_each_table_of_each_section():
    modules = [import_module(f"benchmarks.speed.sections.{name}") for name in (*USUAL, *ON_REQUEST)]
    code = "".join((ROOT / module.__file__).read_text() for module in modules)
    places = re.findall(r"<!-- table: (\S+) -->", PAGE.read_text())
    assert sorted(re.findall(r'Table\(\s*"([^"]+)"', code)) == sorted(places)


def test_a_table_replaces_its_own_place_alone():
    page = "".join(f"<!-- table: {name} -->\nold {name}\n<!-- end of table -->\n" for name in "abc")
    assert tables.replaced(page, "b", "new") == page.replace("old b", "new")
