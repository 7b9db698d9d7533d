import numpy as np
import pytest
from hypothesis import given, strategies as st

from reductions.core import M, R, minimum, psi_inverse, sqrt, symbol, transform

k, T = symbol("k", 5), symbol("T", 4)
positive = st.floats(0.01, 100)


@pytest.mark.parametrize(
    ("term", "text", "in_numbers"),
    [
        (k * symbol("(k−1)", 4) * R, "k(k−1)·R", "20·R"),
        (sqrt(2 * R * k), "√(2k·R)", "√(10·R)"),
        (1 / (4 * T**2) + R, "R + 1/(4T²)", "R + 1/64"),
        (k * R / k + R, "2·R", "2·R"),
        (3 * R / 2, "3·R/2", "3·R/2"),
        (np.float64(2**0.5) * R, "1.415·R", "1.415·R"),
        (0 * R, "0", "0"),
    ],
)
def test_printing(term, text, in_numbers):
    assert (str(term), str(term.numeric())) == (text, in_numbers)


@given(positive, positive, positive)
def test_substitution_is_composition(regret, mass, c):
    composed = (sqrt(c * M * R) + M / T).substitute({"R": k * R + M, "M": 2 * M})
    expected = (c * 2 * mass * (5 * regret + mass)) ** 0.5 + 2 * mass / 4
    assert composed.evaluate(R=regret, M=mass) == pytest.approx(expected)
    assert composed.numeric().evaluate(R=regret, M=mass) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("term", "text", "latex", "value"),
    [
        ((k - 1) * R, "(k−1)·R", r"(k-1)\,R", 32),
        (2 * R - M / T, "2·R − M/T", r"2\,R - \frac{M}{T}", 15.75),
        (R / (k + 1), "(k + 1)^(-1)·R", r"{\left(k + 1\right)}^{-1}\,R", 4 / 3),
        (R ** (2 / 3) * M ** (1 / 3), "R^(2/3)·M^(1/3)", r"{R}^{2/3}\,{M}^{1/3}", 4),
        ((2 * R) ** 0.5, "√(2·R)", r"\sqrt{2\,R}", 4),
        (minimum(R, 3 * M), "min(R, 3·M)", r"\mathrm{min}\left(R, 3\,M\right)", 3),
        (np.minimum(np.sqrt(2 * R), 9), "min(√(2·R), 9)", None, 4),
        (min(k, T) * R, "T·R", None, 32),
        (transform("log1p", np.log1p, R), "log1p(R)", None, np.log(9)),
        (psi_inverse(np.square, M / 4), "ψ⁻¹(M/4)", r"\psi ^{-1}\left(\frac{M}{4}\right)", 0.5),
        (symbol("σ²", 2) * symbol("p_min", 3), "σ²·p_min", r"\sigma ^{2}\,p_{\mathrm{min}}", 6),
        (symbol("$}\\", 1), "$}\\", r"\$\}\backslash", 1),
    ],
)
def test_any_concave_formula(term, text, latex, value):
    assert str(term) == text
    assert latex in (None, term.latex())
    assert term.evaluate(R=8, M=1) == pytest.approx(value)
    assert term.substitute({"R": 4 * R}).numeric().evaluate(R=2, M=1) == pytest.approx(value)
