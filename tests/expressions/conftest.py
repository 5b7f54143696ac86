"""The fixture for one execution to evaluate in."""

import pytest

from tests.expressions.caller import Caller


@pytest.fixture
def run(stub, execution):
    return Caller(stub, execution)
