"""How a span transport says that the collector did not take an export."""


class ExportFailed(Exception):
    """`fault` is a status or an error's type, and never the collector's own text, which might quote a header.

    If the fault is `transient`, OTLP allows another try, no sooner than the `delay` in seconds that was asked for.
    """

    def __init__(self, fault: str, transient: bool, delay: float = 0) -> None:
        super().__init__(fault)
        self.fault = fault
        self.transient = transient
        self.delay = delay
