import pytest

from tests.support.findings import Summary


@pytest.fixture
def summary(tmp_path):
    """Writes a built trace, and gives its Summary."""
    return lambda trace, *query, **options: Summary(trace.write(tmp_path / "trace.json"), *query, **options)
