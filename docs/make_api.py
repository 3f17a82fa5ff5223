"""Write api.md from the docstrings of the public names. With --check, fail if it is out of date."""

import sys
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("api.md")
MODULES = ["", ".agents", ".baselines", ".wrappers", ".sb3", ".jax"]
CONSTRUCTED_BY_USERS = {
    *("Evaluator", "LstmAgent", "Model", "Population"),
    "GridObservation",
    "PixelObservation",
}
ENVIRONMENTS = ["env.PandaMazeEnv", "vector.PandaMazeVectorEnv"]
PRIVATE = ":meta private:"  # in the docstring of a member that is not for users
HEAD = """# API reference

<!-- Written by docs/make_api.py: edit the docstrings, and run it. -->

Every public name. `**task` stands for the keywords of [`TaskOptions`](#taskoptions).
"""


def signature(function: griffe.Function, name: str) -> str:
    parts, has_star = [], False
    for each in function.parameters:
        kind = each.kind
        if kind is griffe.ParameterKind.keyword_only and not has_star:
            parts.append("*")
        has_star |= kind in (griffe.ParameterKind.keyword_only, griffe.ParameterKind.var_positional)
        if kind.name.startswith("var_"):
            parts.append("*" * (1 + (kind is griffe.ParameterKind.var_keyword)) + each.name)
        elif each.name not in ("self", "cls") and not each.name.startswith("_"):
            parts.append(each.name + f"={each.default}" * (each.default is not None))
    returns = f" -> {function.returns}" * (str(function.returns) not in ("None", "Any"))
    return f"{name}({', '.join(parts)}){returns}".replace("'", '"')


def prose(thing: griffe.Object) -> str:
    """A docstring, with the arguments or attributes that it lists as a table."""
    blocks = []
    for section in thing.docstring.parse("google", warnings=False) if thing.docstring else ():
        if isinstance(section.value, str):
            blocks.append(section.value)
        else:
            rows = [
                (getattr(x, "name", None) or x.annotation, x.description) for x in section.value
            ]
            blocks.append(table(section.kind.value, rows))
    return "\n\n".join(blocks)


def table(heading: str, rows: list[tuple[str, str]]) -> str:
    cells = [(f"`{name}`", " ".join(text.split())) for name, text in rows]
    lines = [[cell.replace("|", r"\|") for cell in row] for row in [(heading, "meaning"), *cells]]
    lines.insert(1, ["---", "---"])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def members(kind: griffe.Class) -> str:
    """A table of the public ones that have a docstring, and a list of the other attributes."""
    public = {
        name: each
        for name, each in kind.all_members.items()
        if not name.startswith("_") and not (each.docstring and PRIVATE in each.docstring.value)
    }
    shown = {
        name: signature(each, name) if each.is_function else name for name, each in public.items()
    }
    rows = [(shown[name], each.docstring.value) for name, each in public.items() if each.docstring]
    rest = ", ".join(
        f"`{shown[name]}`"
        for name, each in public.items()
        if not (each.docstring or each.is_function)
        and f"\n    {name}: " not in kind.docstring.value
    )
    return "\n\n".join([table("members", rows)] * bool(rows) + [f"Also: {rest}."] * bool(rest))


def entry(name: str, thing: griffe.Object) -> str:
    if thing.is_attribute:
        blocks = [f"`{name} = {thing.value}`".replace("'", '"'), prose(thing)]
    elif not thing.docstring:
        sys.exit(f"{thing.path} has no docstring")
    else:
        call = thing.members.get("__init__") if thing.is_class else thing
        is_called = call is not None and (thing.is_function or name in CONSTRUCTED_BY_USERS)
        blocks = [f"```py\n{signature(call, name)}\n```" if is_called else "", prose(thing)]
        blocks += [members(thing)] if thing.is_class else []
    return "\n\n".join([f"### {name}", *filter(None, blocks)])


def page() -> str:
    package = griffe.load("panda_env", search_paths=[PAGE.parent.parent], allow_inspection=False)
    blocks = [
        HEAD.rstrip(),
        "## Environments",
        "What `gym.make` and `gym.make_vec` give as `unwrapped`.",
    ]
    blocks += [entry(path.rpartition(".")[2], package[path]) for path in ENVIRONMENTS]
    for suffix in MODULES:
        module = package[suffix[1:]] if suffix else package
        blocks += [f"## `panda_env{suffix}`", prose(module)]
        for name in map(str, module.exports):
            thing = module[name]
            blocks.append(entry(name, thing.final_target if thing.is_alias else thing))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page(), encoding="utf-8", newline="\n")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/api.md is out of date: run python docs/make_api.py")
