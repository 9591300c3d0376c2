#!/usr/bin/env python3
"""Refuses a dependency that MAY_USE does not allow, and sibling modules that import each other in a circle.

Usage: lint-layout.py [FOLDER...]

With folders, it reports only on the crates in them.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# Which of the workspace's crates each one may depend on, by folder. The first row that fits counts. All may use
# policy-sdk/values, and those in host/ also host/api and host/object. ABOVE stands for the earlier rows in host/.
MAY_USE = {
    "policy-sdk/*": "policy-sdk/*",
    "lib/*": "lib/* policy-sdk/rust",
    "engines/*": "lib/* policy-sdk/rust engines/rego/wide-stack",
    "policies/*": "lib/* policy-sdk/rust",
    "host/api": "",
    "host/object": "",
    "host/manifest": "",
    "host/toolchain": "",
    "host/builtins": "host/toolchain",
    "host/exemption": "",
    "host/pipeline": "host/exemption",
    "host/gate": "host/pipeline",
    "host/sandbox": "host/pipeline",
    "host/signature": "",
    "host/registry": "host/signature host/manifest",
    "host/import": "lib/go host/manifest",
    "host/loader": "ABOVE lib/cel",
    "host/report": "host/pipeline host/exemption host/manifest host/gate",
    "host/batch": "host/report",
    "host/suite": "ABOVE",
    "host/kube": "host/manifest",
    "host/controller": "host/kube host/pipeline host/exemption",
    "host/kueue": "host/kube host/controller host/gate host/pipeline",
    "host/analysis": "ABOVE",
    "host/webhook": "host/pipeline host/exemption host/report",
    "host/server": "ABOVE",
    "host/cli": "ABOVE",
    "tests/policies/*": "policy-sdk/rust",
    "tests": "host/object host/manifest host/toolchain",
    "tools": "tests host/object host/manifest",
    "fuzz": "host/* lib/*",
}

# Imports that may close a circle. A Field reads through the Review that gives it out, and both are the SDK's interface.
EXCEPTIONS = {"policy-sdk/rust/src/field.rs uses crate::Review"}

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[[^\]]*\]\s*)*(?:pub\S*\s+)?mod\s+\w+\s*")
USE = re.compile(r"\buse\s+([^;<]+);")
# Not `$crate`, which is resolved where its macro is used.
PATH = re.compile(r"(?<!\$)\b(?:crate|super)(?:::\w+)+")


@dataclass(eq=False)
class Module:
    file: Path
    parent: "Module | None"
    children: "dict[str, Module]" = field(default_factory=dict)
    # The path that `use` binds each name to.
    imports: dict[str, list[str]] = field(default_factory=dict)
    paths: list[list[str]] = field(default_factory=list)

    def lineage(self) -> "list[Module]":
        return [*(self.parent.lineage() if self.parent else []), self]

    def family(self) -> "Iterator[Module]":
        yield self
        for child in self.children.values():
            yield from child.family()


def without_tests(code: str) -> str:
    while found := TEST_MODULE.search(code):
        depth = 0
        for end in range(found.end(), len(code)):
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            if depth == 0:
                break
        code = code[: found.start()] + code[end + 1 :]
    return code


def imports_in(tree: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that a `use` binds, and its path."""
    prefixes: list[list[str]] = [[]]
    for text, delimiter in re.findall(r"([^{},]*)([{},])", tree + ","):
        written, _, alias = text.partition(" as ")
        path = prefixes[-1] + re.findall(r"\w+|\*", written)
        if delimiter == "{":
            prefixes.append(path)
        elif written.strip():
            path = path[:-1] if path[-1] == "self" else path
            yield alias.strip() or path[-1], path
        if delimiter == "}":
            prefixes.pop()


def read_module(file: Path, parent: Module | None = None) -> Module:
    module = Module(file, parent)
    code = without_tests(COMMENT_OR_LITERAL.sub(" ", file.read_text(encoding="utf-8")))
    folder = file.parent if parent is None or file.name == "mod.rs" else file.with_suffix("")
    for name in re.findall(r"\bmod\s+(\w+)\s*;", code):
        for candidate in (folder / f"{name}.rs", folder / name / "mod.rs"):
            if candidate.exists():
                module.children[name] = read_module(candidate, module)
    for tree in USE.findall(code):
        for name, path in imports_in(tree):
            # An inline module, such as a prelude, may import the file's own names.
            if path not in (["crate", name], ["super", name]) or parent:
                module.imports.setdefault(name, path)
            module.paths.append(path)
    module.paths += [path.split("::") for path in PATH.findall(USE.sub("", code))]
    return module


def home_of(path: list[str], module: Module) -> Module:
    """The module that defines what `path` means in `module`, or the one that takes it from another crate."""
    for index, name in enumerate(path):
        if name == "crate":
            module = module.lineage()[0]
        elif name == "super":
            module = module.parent or module
        elif name in module.children:
            module = module.children[name]
        elif name in module.imports and module.imports[name][0] in ("crate", "super", "self", *module.children):
            return home_of(module.imports[name] + path[index + 1 :], module)
        elif name != "self":
            break
    return module


def circles(root: Module) -> Iterator[str]:
    # For each module, the siblings that it or its descendants import, with one import as the evidence.
    uses: dict[Module, dict[Module, str]] = {module: {} for module in root.family()}
    for module in uses:
        for path in module.paths:
            evidence = f"{module.file.relative_to(ROOT)} uses {'::'.join(path)}"
            if evidence in EXCEPTIONS:
                continue
            for ours, theirs in zip(module.lineage(), home_of(path, module).lineage()):
                if ours is not theirs:
                    uses[ours].setdefault(theirs, evidence)
                    break
    reported: set[Module] = set()
    for start in uses:
        if start not in reported and (circle := shortest_circle(start, uses)):
            reported.update(circle)
            steps = "".join(f"\n    {uses[user][used]}" for user, used in zip(circle, [*circle[1:], start]))
            yield f"modules import each other in a circle:{steps}"


def shortest_circle(start: Module, uses: dict[Module, dict[Module, str]]) -> list[Module]:
    routes, seen = [[start]], {start}
    for route in routes:
        if start in uses[route[-1]]:
            return route
        routes += [[*route, module] for module in uses[route[-1]] if module not in seen]
        seen.update(uses[route[-1]])
    return []


def forbidden_dependencies(folder: str, package: dict[str, Any]) -> Iterator[str]:
    rows = list(MAY_USE)
    row = next((row for row in rows if fnmatch(folder, row)), None)
    if row is None:
        yield "has no row in MAY_USE, in scripts/lint-layout.py"
        return
    allowed = ["policy-sdk/values", *MAY_USE[row].split()]
    if row.startswith("host/"):
        allowed += ["host/api", "host/object"]
    if "ABOVE" in allowed:
        allowed += [above for above in rows[: rows.index(row)] if above.startswith("host/")]
    for dependency in package["dependencies"]:
        # What only a crate's tests use is not part of it.
        if "path" in dependency and dependency["kind"] != "dev":
            used = Path(dependency["path"]).relative_to(ROOT).as_posix()
            if not any(fnmatch(used, pattern) for pattern in allowed):
                yield f"may not depend on {used}"


def problems(wanted: list[Path]) -> Iterator[str]:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    for package in json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]:
        path = Path(package["manifest_path"]).parent
        if any(path.is_relative_to(folder) for folder in wanted):
            folder = path.relative_to(ROOT).as_posix()
            found = list(forbidden_dependencies(folder, package))
            for target in package["targets"]:
                if target["kind"] != ["test"]:
                    found += circles(read_module(Path(target["src_path"])))
            yield from (f"{folder}: {problem}" for problem in found)


def main() -> None:
    wanted = [Path(argument).resolve() for argument in sys.argv[1:]] or [ROOT]
    for folder in wanted:
        if not folder.is_dir():
            sys.exit(f"{folder} is not a folder.\n\n{__doc__}")
    sys.exit("\n".join(problems(wanted)) or None)


if __name__ == "__main__":
    main()
