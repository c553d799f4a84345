"""What the tests of metrics share."""

from prometheus_client.parser import text_string_to_metric_families


def scrape(api, without=()):
    """Values by (name, *label values in the order of the labels' names), less the lines that start with `without`."""
    lines = api.call("GET", "/metrics", expect=200).body.decode().split("\n")
    families = text_string_to_metric_families("\n".join(line for line in lines if not line.startswith(without)))
    return {
        (sample.name.removeprefix("placement_"), *map(sample.labels.get, sorted(sample.labels))): sample.value
        for family in families
        for sample in family.samples
    }


def growth(before, after):
    return {key: value - before.get(key, 0) for key, value in after.items() if value != before.get(key, 0)}


def named(values, name):
    """The series of one metric, by their labels' values."""
    return {key[1:]: value for key, value in values.items() if key[0] == name}


def figures(api):
    """What a scrape says of the fleet, without what it says of the process."""
    # The series of requests, which all of a process's tests add to, would take most of the time to parse.
    found = scrape(api, without="placement_request")
    return {key: value for key, value in found.items() if not key[0].endswith(("_total", "_created"))}
