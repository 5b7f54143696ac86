"""Reading Prometheus text with Prometheus's own parser."""

from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(text, name, **labels):
    """The sum of the samples with this name and these labels. There must be one."""
    found = [s.value for s in samples(text) if s.name == name and labels.items() <= s.labels.items()]
    assert found, f"no {name} with {labels}"
    return sum(found)
