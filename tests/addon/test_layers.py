"""What import-linter cannot see of the add-on's layers."""

import ast
import re
from pathlib import Path

import pytest

ADDON = Path(__file__).parents[2] / "addon"
SQL = re.compile(r"\b(select\b.+\bfrom|insert into|update \w+ set|delete from)\b", re.I | re.S)


def uses_sql(source):
    """Whether it holds a statement, takes the database, or calls one of its methods."""
    return any(
        (isinstance(node, ast.Constant) and SQL.match(str(node.value).strip()))
        or (isinstance(node, ast.alias) and node.name == "database")
        or (isinstance(node, ast.Attribute) and getattr(node.value, "attr", "") == "db")
        for node in ast.walk(ast.parse(source))
    )


@pytest.mark.parametrize(
    "source",
    ["q = f'select id from cards where {x}'", "from a import database", "mw.col.db.all(q)"],
)
def test_sql_is_recognised(source):
    assert uses_sql(source)


def test_the_windows_run_no_sql():
    paths = list((ADDON / "ui").rglob("*.py"))
    assert len(paths) > 20
    assert [path.name for path in paths if uses_sql(path.read_text("utf-8"))] == []
