"""No private name is used outside the package that defines it. Ruff can only judge by the class."""

import ast
import re
from collections import defaultdict

from support import ROOT

PRIVATE = re.compile(r"_(?!(asdict|fields|make|replace)$)[a-zA-Z]\w*(?<!_)")  # not NamedTuple's


def names_bound_in(body):
    for node in body:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                yield name


def trespasses(sources):
    """`sources` maps paths to code. A package includes those below it, except for the top one."""
    members, globals_, uses = defaultdict(set), defaultdict(set), []
    for path, code in sources.items():
        for node in ast.walk(ast.parse(code)):
            match node:
                case ast.Module() | ast.ClassDef():
                    for name in names_bound_in(node.body):
                        (members if type(node) is ast.ClassDef else globals_)[name].add(path.parent)
                case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=context):
                    if type(context) is ast.Store:  # a subclass may read what it inherits
                        members[name].add(path.parent)
                case ast.Attribute(attr=name) | ast.alias(name=name) if PRIVATE.fullmatch(name):
                    uses.append((path, node.lineno, name))
    return [
        f"{path}:{line} {name}"
        for path, line, name in uses
        if (owners := members[name] or globals_[name])  # any other is another library's
        and path.parent not in owners
        and not any(folder in owners for folder in path.parents if folder.name != "panda_env")
    ]


def test_no_private_name_crosses_a_package():
    paths = [
        path for top in ("panda_env", "agents", "baselines") for path in (ROOT / top).rglob("*.py")
    ]
    assert trespasses({path: path.read_text(encoding="utf-8") for path in paths}) == []


def test_a_trespass_is_found():
    sources = {
        ROOT / "a/one.py": "class One:\n    def _hidden(self): ...",
        ROOT / "a/below/two.py": "one._hidden()",
        ROOT / "b/three.py": "one._hidden()\nfrom a.one import _hidden\nrecord._asdict()",
    }
    assert [found.rpartition(":")[2] for found in sorted(trespasses(sources))] == [
        "1 _hidden",
        "2 _hidden",
    ]
