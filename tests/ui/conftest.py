import pytest

from workbench.ui.picture import Picture


@pytest.fixture
def no_pixels(monkeypatch):
    """Figures are made as always, but not turned into a PNG, which takes most of the time."""
    monkeypatch.setattr(Picture, "show", lambda self, figure: setattr(self, "figure", figure))
