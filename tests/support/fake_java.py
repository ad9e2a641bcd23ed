"""A `java` that speaks the protocols of the METEOR and SPICE jars, and a machine that has no other."""

import sys

from divcap.metrics.external import java
from divcap.metrics.external.spice import corenlp_jars

# Both metrics score a caption by the share of its words that are in a reference.
_JARS = """
import json, os, sys

def share(own, others):
    return sum(word in " ".join(others).split() for word in own.split()) / max(1, len(own.split()))

arguments = sys.argv[1:]
with open(os.path.join(os.path.dirname(__file__), "call.json"), "w") as log:
    json.dump({"arguments": arguments, "folder": os.getcwd()}, log)
if "-stdio" in arguments:
    for line in sys.stdin:
        command, *fields = line.rstrip("\\n").split(" ||| ")
        if command == "SCORE":
            print(share(fields[-1], fields[:-1]), flush=True)
        else:
            print(*fields, min(map(float, fields)), sep="\\n", flush=True)
else:
    out = arguments.index("-out")
    items = json.load(open(arguments[out - 1]))
    for item in items:
        item["scores"] = {"All": {"f": share(item.pop("test"), item.pop("refs"))}}
    json.dump(items[::-1], open(arguments[out + 1], "w"))
"""


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def write_java(folder, version="11.0.2", script=None):
    """`script` is shell that runs in place of the jars."""
    script = script or f'exec "{sys.executable}" -S "{folder}/jars.py" "$@"'
    answer = f"echo 'openjdk version \"{version}\"' >&2"
    program = write_program(folder / "java", f'if [ "$1" = -version ]; then {answer}; exit; fi\n{script}')
    (folder / "jars.py").write_text(_JARS)
    return program


def write_corenlp():
    for jar in corenlp_jars():
        jar.parent.mkdir(parents=True, exist_ok=True)
        jar.touch()


def bare_machine(folder, monkeypatch):
    """No Java, conda, CoreNLP or sentence model. Returns the only folder on PATH."""
    monkeypatch.setenv("PATH", str(folder / "bin"))
    monkeypatch.setenv("DIVCAP_CACHE", str(folder / "cache"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.delenv("DIVCAP_JAVA", raising=False)
    monkeypatch.setattr(java, "system_javas", list)
    monkeypatch.setitem(sys.modules, "transformers", None)  # As if it were not installed.
    return folder / "bin"
