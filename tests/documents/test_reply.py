from hypothesis import given
from hypothesis import strategies as st

from forgehand.documents.reply import fair_shares


@given(st.lists(st.integers(0, 500), max_size=20), st.integers(0, 3000))
def test_the_budget_is_spent_and_no_part_is_starved(wants, budget):
    shares = fair_shares(wants, budget)
    assert sum(shares) == min(budget, sum(wants))
    assert all(share == want or max(shares) - 1 <= share < want for share, want in zip(shares, wants, strict=True))
