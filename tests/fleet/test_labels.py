import pytest

from placement.model.errors import Invalid
from placement.model.labels import format_labels, parse_label


def test_labels_print_sorted_and_parse_back():
    labels = {"zone": "Москва 1", "example.org/rack": "01"}
    assert format_labels(labels) == "example.org/rack=01,zone=Москва 1"
    assert dict(map(parse_label, format_labels(labels).split(","))) == labels


def test_the_longest_label():
    assert parse_label(f"{'k' * 63}={'v' * 120}") == ("k" * 63, "v" * 120)


@pytest.mark.parametrize(
    "text",
    ["zone", "=a", "a=", "a=b=c", "a= b", "a=b ", "a=b\n", "a b=c", "a=b,a=c", "k" * 64 + "=v", "k=" + "v" * 121],
)
def test_refused(text):
    with pytest.raises(Invalid):
        parse_label(text)
