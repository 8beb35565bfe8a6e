import re

import pytest

from tests.support import ROOT


@pytest.mark.parametrize("page", ["torch.md"])
def test_the_examples_run(page):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )
    assert any("assert" in block for block in blocks)
    exec("\n".join(blocks), {"__name__": "example"})
