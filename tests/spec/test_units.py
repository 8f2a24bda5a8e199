import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.spec.units import MAX_COUNT, format_size, parse_count, parse_launch_shape, parse_shape

counts = st.integers(1, MAX_COUNT)


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        *((text, (2**27,)) for text in ("128M", "128Mi", "128m", "0.125G", "2**27", "2^27", "134_217_728", 2**27)),
        *((text, (10**6,)) for text in ("1e6", "1E6", 1e6, " 1000000 ")),
        *((text, (4096, 2048)) for text in ("4096x2048", "4Kx2K", "[4096,2048]", "(4096, 2048)", [4096, "2K"])),
        ("010", (10,)),
    ],
)
def test_spellings(written, shape):
    assert parse_shape(written) == shape


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        *(("0", "1 or more"), ("-1", "1 or more"), ("1.5", "whole"), ("12Q", "not a number"), ("4x", "not a number")),
        *(("1GB", "elements, not bytes"), ("2^63", "too large"), ("0x10", "decimal"), (True, "not a number")),
    ],
)
def test_refusals_name_the_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        parse_shape(written)


def test_a_launch_shape_drops_trailing_ones_and_has_three_parts_at_most():
    assert parse_launch_shape("[32,16,1]") == parse_launch_shape("32x16") == (32, 16)
    with pytest.raises(ValueError, match="at most 3"):
        parse_launch_shape("2x2x2x2")


@given(st.lists(counts, min_size=1, max_size=4).map(tuple))
def test_a_shown_size_reads_back(shape):
    assert parse_shape(format_size(shape)) == shape


@given(st.integers(1, 2**20), st.sampled_from(list(enumerate("KMG", 1))), st.booleans())
def test_units_are_powers_of_1024(number, unit, with_i):
    power, letter = unit
    assert parse_count(f"{number}{letter}{'i' * with_i}") == number * 1024**power


@given(st.text() | st.text("0123456789xXeEKMGi.,^*-+[] "))
def test_any_text_is_a_shape_or_a_value_error(text):
    try:
        shape = parse_shape(text)
    except ValueError as error:
        assert str(error)
    else:
        assert all(type(part) is int and 1 <= part <= MAX_COUNT for part in shape)
