"""A fixture for Pipeline streams that close with the test."""

import pytest

from tests.core.pipeline import Pipeline


@pytest.fixture
def open_pipeline(stub):
    opened = []

    def open_one(client_id=None, stub=stub):
        opened.append(Pipeline(stub, client_id))
        return opened[-1]

    yield open_one
    for pipeline in opened:
        pipeline.close()
