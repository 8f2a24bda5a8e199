import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.spec.dtypes import DType
from runner.spec.language.expressions import MAX_BITS, ExpressionError, evaluate, evaluate_integer

NAMES = {"n": 1000, "block": 256, "dtype": DType.FLOAT64, "float64": DType.FLOAT64}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}


def lookup(name):
    if name not in NAMES:
        raise ExpressionError(name, "is unknown")
    return NAMES[name]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("ceil_div(n, block)", 4), ("next_pow2(n)", 1024), ("log2(block)", 8), ("sizeof(dtype)", 8)),
        *(("block / 4", 64), ("1 << 4 ^ 1", 17), ("48K", 49152), ("2.0f * 2", 4.0), ("010", 10)),
        *(("1 if dtype == float64 else 2", 1), ("not 1 < block <= 128 and min(n, 3) == 3", True)),
    ],
)
def test_values_and_their_types(text, value):
    result = evaluate(text, lookup)
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(("9**9**9", "too large"), ("1 << 10**12", "too large"), ("'a' * 10**9", "not a number")),
        *(("1+" * 600 + "1", "longer than"), ("-" * 60 + "1", "nests deeper"), ("n // 0", "cannot be computed")),
        *(("__import__('os')", "unknown function"), ("n.real", "Attribute"), ("[n for n in n]", "ListComp")),
        *(("ceildiv(n, 2)", "did you mean 'ceil_div'"), ("n > 1 && block > 1", "write and")),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(text, lookup)


def test_a_fraction_is_no_integer():
    with pytest.raises(ExpressionError, match="use ceil_div"):
        evaluate_integer("n / block", lookup)


def _combined(parts):
    (left_text, left), sign, (right_text, right) = parts
    return f"({left_text} {sign} {right_text})", OPERATORS[sign](left, right)


leaves = st.integers(0, 2**20).map(lambda number: (str(number), number)) | st.just(("n", 1000))
trees = st.recursive(
    leaves, lambda inner: st.tuples(inner, st.sampled_from(list(OPERATORS)), inner).map(_combined), max_leaves=10
)


@given(trees)
def test_arithmetic_is_pythons(tree):
    assert evaluate(tree[0], lookup) == tree[1]


@given(st.integers(0, 2**62), st.integers(1, 2**40))
def test_ceil_div_is_exact(dividend, divisor):
    quotient = evaluate(f"ceil_div({dividend}, {divisor})", lookup)
    assert (quotient - 1) * divisor < dividend <= quotient * divisor


TOKENS = [
    *("n", "dtype", "0", "9", "99", "2.5", "'a'", "**", "<<", "//", "%", "/", "-", "~", "<", "=="),
    *("(", ")", ",", "[", "]", "if", "else", "not", "min(", "log2(", "next_pow2(", "sizeof("),
]


@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=9).map(" ".join))
def test_any_text_has_a_bounded_value_or_an_expression_error(text):
    try:
        value = evaluate(text, lookup)
    except ExpressionError as error:
        assert str(error)
    else:
        assert not isinstance(value, int) or value.bit_length() <= MAX_BITS
