"""The model test in short. `support/model.py` says how to run its long form."""

from adventureworks_assets_tests.support.model import play


def test_a_shop_s_life_gives_the_figures_of_a_plain_calculation_and_of_a_full_build(tmp_path):
    steps = ["new_day", "correction", "new_day", "new_day", "damage_alone", "change_feed", "replacement", "old_copy"]
    counts = play(tmp_path, 1, steps, full_every=len(steps))
    assert all(counts[what] for what in ("appends", "partial rewrites", "compactions", "equal to --full")), counts
