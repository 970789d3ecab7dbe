"""The model test in short. `support/model.py` says how to run its long form."""

from adventureworks_assets_tests.support.model import Shop

STEPS = [
    *["new_day", "correction", "new_day", "new_day"],
    *["change_feed returns killed", "restore returns", "replacement returns damaged", "old_copy", "withdrawal"],
]


def test_a_shop_s_life_gives_the_figures_of_a_plain_calculation_and_of_a_full_build(tmp_path):
    shop = Shop(tmp_path, 1)
    shop.live(STEPS, full_every=len(STEPS))
    wanted = "appends", "partial rewrites", "compactions", "simulated kills", "equal to --full"
    assert all(shop.counts[what] for what in [*wanted, *(step.split()[0] for step in STEPS)]), shop.counts
