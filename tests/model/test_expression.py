import math

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmod.errors import InputError
from bayesmod.kernels.interpret import evaluate, evaluate_fixed
from bayesmod.model.algebra import to_tensor
from bayesmod.model.expression import expression
from bayesmod.model.parser import Call, Name, Number, parse, unparse

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2 ** -1 * 4", 2),
        ("1 + 2 * 3^2", 19),
        ("8 / 4 / 2", 1),
        ("1 - 2 - 3", -4),
        ("1 / 3", 1 / 3),
        ("1e-3 + .5", 0.501),
        ("max(1, 3, 2) \u2212 min(4, 5)", -1),
        ("where(2 > 1, log(8) / log(2), 0) + (1 < 2) + (1 < 2)", 5),
        ("logistic(0) + sqrt(abs(-9))", 3.5),
        ("exp(1)", math.e),
    ],
)
def test_arithmetic(text, value):
    assert evaluate_fixed([to_tensor(expression(text), {})])[0] == pytest.approx(value, rel=1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "cannot read"),
        ("eval(x)", "unknown function 'eval'"),
        ("exq(x)", "Did you mean 'exp'"),
        ("2 x", "an operator"),
        ("(a + b", "closing bracket"),
        ("exp(a, b)", "takes 1 argument"),
        ("0 < x < 1", "the end of the comparison"),
        ("", "a number or a name"),
        ("(" * 5000 + "1", "nested more than"),
        ("x + " * 2000 + "x", "nested more than"),
        ("1" * 20000, "the limit is"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        expression(text)


def test_names_may_be_python_keywords_dotted_or_quoted():
    assert expression("lambda * soil.pH + `C/N`").names == ("lambda", "soil.pH", "C/N")


def test_power_has_a_derivative_at_zero():
    k, p = pt.dscalars("k", "p")
    weibull = to_tensor(expression("exp(-(k * t)^p)"), {"k": k, "p": p, "t": pt.constant([0.0, 1])})
    slopes = [pytensor.grad(weibull[row], name) for name in (k, p) for row in (0, 1)]
    by_k0, by_k1, by_p0, _ = np.ravel(evaluate(slopes, {k: np.array([0.5]), p: np.array([0.7])}, 1))
    assert (by_k0, by_p0) == (0, 0)
    assert by_k1 == pytest.approx(-0.465658, abs=1e-6)


trees = st.recursive(
    st.builds(Number, st.floats(-1e9, 1e9)) | st.builds(Name, st.sampled_from(["a", "C/N"])),
    lambda inner: (
        st.builds(Call, st.sampled_from([*"+-*/^<", "max"]), st.tuples(inner, inner))
        | st.builds(Call, st.just("neg"), st.tuples(inner.filter(lambda x: type(x) is not Number)))
    ),
)


@SEEDED
@given(trees)
def test_printing_and_parsing_give_the_same_tree(tree):
    assert parse(unparse(tree)) == tree


@SEEDED
@given(st.text("ab1.e()+-*/^,[]=<` \n", max_size=12) | st.text(max_size=8))
def test_any_text_gives_an_expression_or_our_error(text):
    try:
        parsed = expression(text)
    except InputError as error:
        assert str(error)
    else:
        assert expression(str(parsed)) == parsed
