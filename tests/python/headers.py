"""The public names of the C++ headers. It leans on clang-format: a declaration's indentation gives its scope."""

import re

from support import ROOT

HEADERS = ROOT / "include" / "gpualloc"
_TYPE = re.compile(r"(?:struct|class|enum class) (?:\[\[\w+\]\] )?(\w+)(?: final)?(?: : ([^{]+))? \{")
_ALIAS = re.compile(r"(?:using|concept) (?:\w+::)?(\w+)(?: =|;)")
_VALUE_OR_CALL = re.compile(r"(?:[\w:<>, *&\[\]]|\(.*\)(?=>))+[ *&](\w+)(?:\(|\{| =|;)")


def _declared(line):
    """The name that a line declares, if any. Operators, friends and constructors declare none."""
    if re.match(r"friend |template |static_assert|return |explicit ", line) or "operator" in line.split("(")[0].split():
        return None
    found = _TYPE.match(line) or _ALIAS.match(line) or _VALUE_OR_CALL.match(line)
    return found[1] if found else None


def _read(text, members, bases):
    namespaces, scope, public = [], None, False
    for whole in text.splitlines():
        line = whole.partition("//")[0].rstrip()
        if found := re.match(r"namespace ([\w:]+) \{", line):
            namespaces.append(found[1])
        elif whole.startswith("}  // namespace"):
            namespaces.pop()
        elif not namespaces or namespaces[-1].endswith("detail"):
            continue
        elif re.match(r" (public|protected|private):", line):
            public = line == " public:"
        elif line.startswith("}"):
            scope = None
        elif re.match(r"  \S", line):
            enumerator = re.fullmatch(r"  (\w+)(?: = \w+)?,", line)
            if scope and public and (name := enumerator[1] if enumerator else _declared(line.strip())):
                members[scope].add(name)
        elif re.match(r"\S", line) and not re.fullmatch(r"(class|struct) \w+;", line) and (name := _declared(line)):
            full = "::".join([*namespaces, name])
            members.setdefault(full, set())
            if found := _TYPE.match(line):
                scope, public = None if line.endswith("};") else full, not line.startswith("class")
                bases[full] = re.findall(
                    r"(?<!private )\b[A-Z]\w+", (found[2] or "").replace("PodFollower", "Follower")
                )
                if line.startswith("enum") and scope is None:
                    members[full] |= set(re.findall(r"\w+", line.partition("{")[2]))


def public_names():
    """Each name outside `detail`, in full, with its public members, inherited ones included."""
    members, bases = {}, {}
    for path in sorted(HEADERS.glob("*/*.hpp")):
        _read(path.read_text(), members, bases)
    return {
        name: own.union(*(members.get(f"gpualloc::{base}", ()) for base in bases.get(name, ())))
        for name, own in members.items()
    }
