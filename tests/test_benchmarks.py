"""The speed benchmarks still run. Nothing here depends on how fast they are."""

from importlib import import_module

import pytest

from benchmarks.speed import tables
from benchmarks.speed.run import Run
from benchmarks.speed.sections import PAGE


@pytest.mark.parametrize("section", ["engine", "formats", "interfaces"])
def test_a_section_gives_full_tables_that_the_page_has_places_for(section, tmp_path):
    found = list(import_module(f"benchmarks.speed.sections.{section}").measure(Run(True, 1, tmp_path)))
    assert found
    for table in found:
        assert {len(row) for row in table.rows} == {len(table.columns)}
        assert "new" in tables.replaced(PAGE.read_text(), table.name, "new").splitlines()


def test_a_table_replaces_its_own_place_alone():
    page = "".join(f"<!-- table: {name} -->\nold {name}\n<!-- end of table -->\n" for name in "abc")
    assert tables.replaced(page, "b", "new") == page.replace("old b", "new")
