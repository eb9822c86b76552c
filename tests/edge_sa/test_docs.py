"""What the manual points to exists: pages, headings, source files and Python names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "calibration", "cython_ext", "edge_sa", "export", "firmware_bridge", "tests", ".ci"
CODE = re.compile(r"^```.*?^```", re.M | re.S)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links(page):
    """The file and the anchor of each link that stays in the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE.sub("", page.read_text()))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_has_its_file_and_heading(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [name for file, name in links(page) if name and name not in anchors(file)] == []


@each_page
def test_every_source_path_exists(page):
    paths = re.findall(rf"(?<![\w/.-])((?:{'|'.join(FOLDERS)})/[\w/.]*\w)", page.read_text())
    modules = re.findall(r"python -m (tests[\w.]+)", page.read_text())
    paths += [f"{module.replace('.', '/')}.py" for module in modules]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_import_works():
    text, names = "\n".join(page.read_text() for page in PAGES), {}
    for line in re.findall(r"^from edge_sa.* import .*", text, re.M):
        exec(line, names)
    assert {"Bundle", "Monitor", "Recording", "Drive", "learn", "export", "replay"} <= set(names)


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(ROOT / "README.md")} == set()


def test_every_page_that_the_source_names_exists():
    files = (file for folder in FOLDERS for file in (ROOT / folder).rglob("*"))
    texts = (file.read_text() for file in files if file.suffix in (".py", ".pyx", ".h", ".ino"))
    named = {name for text in texts for name in re.findall(r"docs/([\w-]+\.md)", text)}
    assert named and named <= {page.name for page in PAGES}
