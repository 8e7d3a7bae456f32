"""A fixture for tests that evaluate many libraries and do not look at how their skills switch."""

import pytest


@pytest.fixture(scope="module", autouse=True)
def few_chains():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wurl.skills.evaluation.scores.CHAINS", 2)
        yield
