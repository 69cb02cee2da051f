import ast
from collections import defaultdict

from tests.manual.pages import ROOT


def test_no_two_classes_share_a_name():
    """A leading underscore does not tell two apart."""
    files = defaultdict(list)
    for file in (ROOT / "agentsim").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ClassDef):
                files[node.name.lstrip("_")].append(str(file.relative_to(ROOT)))
    assert files["Turn"] == ["agentsim/records/turn.py"]
    assert {name: where for name, where in files.items() if len(where) > 1} == {}
