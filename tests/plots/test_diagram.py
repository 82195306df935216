import pytest

import bayesmod as bm
from bayesmod.plots.diagram import diagram


def test_the_diagram_shows_the_flows_that_are_not_fixed_at_zero():
    labels = {text.get_text() for text in diagram(bm.library.yasso20()).axes[0].texts}
    assert {*"AWENH", "pAW", "pWN", "pH", "A_in"} <= labels
    assert not {"pAE", "leaching"} & labels


def test_only_pools_have_one():
    with pytest.raises(bm.InputError, match="only a Pools model"):
        diagram(bm.Model(bm.Curve("x")))
