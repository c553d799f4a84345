"""What an inventory can still give."""

import itertools

from placement.model.inventory import Stock


def test_claimable_is_the_largest_sum_of_valid_amounts():
    for used, least, most, step in itertools.product(range(15), range(1, 8), range(1, 14), range(1, 6)):
        stock, sums = Stock(12, used, least, most, step), {0}
        for total in range(1, stock.free + 1):
            if any(stock.fits(total - smaller) for smaller in sums):
                sums.add(total)
        assert stock.claimable == max(sums), stock
