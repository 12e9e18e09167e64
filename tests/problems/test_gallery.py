import runpy
from pathlib import Path

import pytest

import convexkit as ck


@pytest.mark.slow
def test_the_gallery_is_current_and_complete():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "gallery.py"))
    page = script["PAGE"].read_text("utf-8")
    assert page == script["page"](), "run python docs/gallery.py"
    assert [name for name in ck.problems.names() if f"### {name}\n" not in page] == []
