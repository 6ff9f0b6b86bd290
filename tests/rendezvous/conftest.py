import pytest
from support.network import Network


@pytest.fixture
def network():
    with Network() as made:
        yield made
