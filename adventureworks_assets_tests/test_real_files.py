import pytest

from adventureworks_assets_tests.support.figures import assert_published

LOADING = ["aw2015", "aw2020", "resaved/lf-doubled-sales", "resaved/renamed-dmy-2020", "resaved/xlsx"]


@pytest.mark.parametrize("folder", LOADING)
def test_gives_the_published_figures_and_then_changes_nothing(project, real_data, folder):
    project.source = real_data / folder
    assert "Revenue 24,914,586.82   Profit 10,457,715.43   Orders 25,164" in project.run()
    assert_published(project)
    assert project.rebuilt_by() == set()


def test_dirty_values_are_refused_with_every_cause(project, real_data):
    project.source = real_data / "resaved/dirty-values"
    message = project.refused()
    for table in ("product_categories", "product_subcategories", "territories"):
        assert f"{table}: no file was found" in message
    assert message.count("is missing (nearest:") >= 2
    assert "AdventureWorks_Customers_New.csv" in message
    assert not (project.lake / "silver").exists()
