import numpy as np
import pytest
from PIL import Image

from bayesmod import mcmc
from bayesmod.errors import InputError
from bayesmod.plots import walks


def log_density(x):
    return -x @ x / 2


@pytest.fixture
def chain():
    return mcmc.walk(log_density, [3, 3], mcmc.RandomWalk(2), 200, np.random.default_rng(0), 50)


def test_the_walk_marks_exactly_the_rejected_proposals(chain):
    lines = walks.plot_walk(chain, log_density, steps=40).axes[0].lines
    (crosses,) = (line for line in lines if line.get_label() == "rejected")
    np.testing.assert_array_equal(crosses.get_xydata(), chain.proposed[:40][~chain.accepted[:40]])


def test_the_animation_has_a_frame_for_each_step(chain, tmp_path):
    walks.animate_walk(chain, log_density, steps=3).save(tmp_path / "walk.gif", writer="pillow")
    with Image.open(tmp_path / "walk.gif") as image:
        assert image.n_frames == 3


def test_larger_steps_are_accepted_less_often():
    figure = walks.plot_step_sizes(log_density, [0], [0.05, 2.4, 50], np.random.default_rng(0))
    shares = [int(panel.get_title("left").split()[2].rstrip("%")) for panel in figure.axes]
    np.testing.assert_allclose(
        shares, 200 / np.pi * np.arctan(2 / np.array([0.05, 2.4, 50])), atol=5
    )


def test_contours_need_two_parameters():
    with pytest.raises(InputError, match="two parameters"):
        walks.plot_samplers({"one": np.arange(30.0)}, log_density)
