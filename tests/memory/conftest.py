import pytest


@pytest.fixture
def admin(site):
    return site.user("root", admin=True)


@pytest.fixture
def wang(site):
    return site.user("wang")
