#!/usr/bin/env python3
"""Prints host/object/src/schema/kubernetes.txt, the table of how Kubernetes encodes its built-in kinds.

Usage: kubernetes-types.py DIR

DIR holds the Go modules api, apimachinery, apiextensions-apiserver and kube-aggregator of one release, as
staging/src/k8s.io does in Kubernetes' repository. OpenAPI would not do: it does not say which zero values are left out.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

# The versions that a supported release can serve.
SERVED = """
admissionregistration/v1 admissionregistration/v1alpha1 admissionregistration/v1beta1 apiextensions/v1
apiregistration/v1 apiserverinternal/v1alpha1 apps/v1 authentication/v1 authorization/v1 autoscaling/v1 autoscaling/v2
batch/v1 certificates/v1 certificates/v1beta1 coordination/v1 coordination/v1alpha2 coordination/v1beta1 core/v1
discovery/v1 events/v1 flowcontrol/v1 lifecycle/v1alpha1 networking/v1 node/v1 policy/v1 rbac/v1 resource/v1
resource/v1alpha3 resource/v1beta1 resource/v1beta2 scheduling/v1 scheduling/v1alpha3 scheduling/v1beta1 storage/v1
storagemigration/v1 storagemigration/v1beta1
""".split()

# Types with object metadata that these versions do not serve.
NOT_SERVED = re.compile(
    r"core/v1\.(PodStatusResult|RangeAllocation)|coordination/v1beta1\.Lease|certificates/v1beta1\.CertificateSigningRequest"
    r"|scheduling/v1beta1\.PriorityClass|admissionregistration/v1(alpha|beta)1\.(Validating.*|MutatingWebhook.*)"
)

FOLDERS = {
    "meta/v1": "apimachinery/pkg/apis/meta/v1",
    "apiextensions/v1": "apiextensions-apiserver/pkg/apis/apiextensions/v1",
    "apiregistration/v1": "kube-aggregator/pkg/apis/apiregistration/v1",
}

PRIMITIVES = {
    "string": "string",
    "bool": "bool",
    "int32": "int32",
    "int64": "int64",
    "int": "int64",
    "float64": "number",
}

# The types that encode themselves.
SPECIAL = {
    "api/resource.Quantity": "quantity",
    "apiextensions/v1.JSON": "any",
    "apiextensions/v1.JSONSchemaPropsOrArray": "?apiextensions/v1.JSONSchemaProps",
    "apiextensions/v1.JSONSchemaPropsOrBool": "?apiextensions/v1.JSONSchemaProps",
    "apiextensions/v1.JSONSchemaPropsOrStringArray": "?apiextensions/v1.JSONSchemaProps",
    "core/v1.ResourceList": "{}milliQuantity",
    "meta/v1.Duration": "string",
    "meta/v1.FieldsV1": "any",
    "meta/v1.MicroTime": "microTime",
    "meta/v1.Time": "time",
    "pkg/runtime.RawExtension": "any",
    "pkg/types.NodeName": "string",
    "pkg/types.UID": "string",
    "util/intstr.IntOrString": "intOrString",
}

MARKERS = {"listType": "list", "listMapKey": "keys", "mapType": "map", "structType": "map"}


@dataclass
class Declaration:
    package: str
    imports: dict[str, str]
    comment: str
    # The Go type, or the lines of a struct.
    definition: str | list[str]


class Sources:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.packages: dict[str, dict[str, Declaration]] = {}
        self.constants: dict[str, str] = {}
        self.structs: dict[str, list[str]] = {}

    def folder(self, package: str) -> Path:
        return self.root / FOLDERS.get(package, f"api/{package}")

    def declarations(self, package: str) -> dict[str, Declaration]:
        if package not in self.packages:
            found = self.packages[package] = {}
            for file in sorted(self.folder(package).glob("*.go")):
                text = "" if file.name.endswith(("_test.go", ".pb.go")) else file.read_text()
                paths = re.findall(r'^(?:import|\t) ?(?:(\w+) )?"k8s\.io/([^"]+)"', text, re.M)
                imports = {alias or path.split("/")[-1]: "/".join(path.split("/")[-2:]) for alias, path in paths}
                self.constants.update(re.findall(r'^(?:const |\t)(\w+)(?: +\w+)? += ("[^"]*")', text, re.M))
                pattern = r"((?:^//.*\n)*)^type (\w+) (?:struct ?\{\}|struct \{.*\n((?:.*\n)*?)\}|(?:= )?(\S+))"
                for comment, name, body, other in re.findall(pattern, text, re.M):
                    found[name] = Declaration(package, imports, comment, other or body.splitlines())
        return self.packages[package]

    def find(self, name: str) -> Declaration:
        package, short = name.split(".")
        return self.declarations(package)[short]

    def qualified(self, go: str, within: Declaration) -> str:
        alias, _, short = go.rpartition(".")
        return f"{within.imports[alias] if alias else within.package}.{short}"

    def type_of(self, go: str, within: Declaration) -> str:
        if go == "[]byte":
            return "bytes"
        if wrapper := re.match(r"\*|\[\]|map\[[\w.]+\]", go):
            return ("{}" if go.startswith("map[") else wrapper[0]) + self.type_of(go[wrapper.end() :], within)
        if go in PRIMITIVES:
            return PRIMITIVES[go]
        name = self.qualified(go, within)
        # Only the core group rounds the amounts of a ResourceList.
        if name == "core/v1.ResourceList" and within.package != "core/v1":
            return "{}quantity"
        if name in SPECIAL:
            return SPECIAL[name]
        declaration = self.find(name)
        if isinstance(declaration.definition, str):
            return self.type_of(declaration.definition, declaration)
        self.add_struct(name)
        return name

    def add_struct(self, name: str) -> None:
        if name not in self.structs:
            self.structs[name] = []
            self.structs[name] = self.fields(self.find(name))

    def fields(self, struct: Declaration) -> list[str]:
        if isinstance(struct.definition, str):
            return self.fields(self.find(self.qualified(struct.definition, struct)))
        rows, comment = [], ""
        for line in map(str.strip, struct.definition):
            if line.startswith("//") or "`" not in line:
                comment = comment + line + "\n" if line else ""
                continue
            go, tags = line.split("`")[0].split()[-1], dict(re.findall(r'(\w+):"([^"]*)"', line))
            name, *options = tags["json"].split(",")
            if not name:
                rows += self.fields(self.find(self.qualified(go, struct)))
            elif name != "-":
                type_ = self.type_of(go, struct)
                rows.append(" ".join([name, type_, *self.facts(type_, options, tags, comment)]))
            comment = ""
        return rows

    def facts(self, type_: str, options: list[str], tags: dict[str, str], comment: str) -> list[str]:
        facts = ["omitzero"] if "omitzero" in options else [] if "omitempty" in options else ["always"]
        inherited = self.find(type_.lstrip("*")).comment if type_.lstrip("*") in self.structs else ""
        for marker, fact in MARKERS.items():
            pattern = rf"^// *\+{marker}=(\S+)"
            if values := re.findall(pattern, comment, re.M) or re.findall(pattern, inherited, re.M):
                facts.append(f"{fact}={','.join(values)}")
        facts += [
            f"{fact}={tags[tag]}"
            for tag, fact in [("patchStrategy", "patch"), ("patchMergeKey", "mergeKey")]
            if tag in tags
        ]
        if default := re.search(r"^// *\+default=(?:ref\((\w+)\)|(.+))", comment, re.M):
            facts.append(f"default={default[2] or self.constants[default[1]]}")
        return facts

    def kinds(self, package: str) -> dict[str, str]:
        """The apiVersion of each of a package's kinds."""
        group = re.search(r'GroupName = "(.*)"', (self.folder(package) / "register.go").read_text())
        assert group, f"{package} names no group"
        api_version = f"{group[1]}/{package.split('/')[1]}".lstrip("/")
        kinds = {}
        for short, declaration in self.declarations(package).items():
            embedded = re.findall(r"^\tmetav1\.(TypeMeta|ObjectMeta) ", "\n".join(declaration.definition), re.M)
            if len(embedded) == 2 and not NOT_SERVED.fullmatch(f"{package}.{short}"):
                kinds[f"{package}.{short}"] = api_version
        return kinds


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sources = Sources(Path(sys.argv[1]))
    kinds = {name: version for package in SERVED for name, version in sources.kinds(package).items()}
    for name in kinds:
        sources.add_struct(name)
    print("# The names and types of the fields of Kubernetes' API, which is by The Kubernetes Authors (Apache-2.0).")
    print("# Generated by scripts/kubernetes-types.py. table.rs describes the format.")
    for name, rows in sorted(sources.structs.items()):
        print(f"{name} {kinds.get(name, '')}".rstrip())
        for row in sorted(rows):
            print(f" {row}")


if __name__ == "__main__":
    main()
