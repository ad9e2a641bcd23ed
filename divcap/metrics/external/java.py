"""Finding a Java of the right version, and the jars that pycocoevalcap ships."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.sources import user_cache

INSTALL = "run `divcap install-metrics`"

_LONGEST_MESSAGE = 300
# The jars parse and print numbers in the default locale.
_SETTINGS = ("-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US")


@dataclass(frozen=True)
class Java:
    program: str
    version: int

    def command(self, *arguments: object) -> list[str]:
        return [self.program, *_SETTINGS, *map(str, arguments)]


def metrics_folder() -> Path:
    """Where `divcap install-metrics` puts what it fetches."""
    return user_cache().absolute() / "metrics"


def find_java(oldest: int, newest: int | None = None) -> Java:
    """The first Java whose version fits. If DIVCAP_JAVA is set, no other is tried."""
    chosen = os.environ.get("DIVCAP_JAVA")
    other_versions = set()
    for program in [chosen] if chosen else _programs():
        version = _version(program)
        if version is None:
            continue
        if version >= oldest and (newest is None or version <= newest):
            return Java(_absolute(program), version)
        other_versions.add(version)

    needed = f"needs Java {oldest} or later" if newest is None else f"needs Java {oldest} to {newest}"
    found = f"Java {', '.join(map(str, sorted(other_versions)))}"
    if chosen:
        state = found if other_versions else "not a working `java` program"
        raise DivcapError(f"{needed}, but DIVCAP_JAVA={chosen} is {state}; change or unset it")
    state = f"only {found} is installed" if other_versions else "none is installed"
    raise DivcapError(f"{needed}, but {state}; {INSTALL}, or set DIVCAP_JAVA to such a `java` program")


def system_javas() -> list[Path]:
    """Those that Linux's and macOS's packages install, whether or not they are on PATH."""
    on_linux = Path("/usr/lib/jvm").glob("*/bin/java")
    on_macos = Path("/Library/Java/JavaVirtualMachines").glob("*/Contents/Home/bin/java")
    return sorted(on_linux) + sorted(on_macos)


def _programs() -> list[str]:
    """Every `java` that can be found, the preferred first."""
    own = metrics_folder() / "java"
    homes = [own, own / "Library"]  # conda's layouts on Unix and on Windows
    if os.environ.get("JAVA_HOME"):
        homes.append(Path(os.environ["JAVA_HOME"]))
    found = [shutil.which("java", path=home / "bin") for home in homes]
    found.append(shutil.which("java"))
    found.extend(map(str, system_javas()))
    resolved = [str(Path(program).resolve()) for program in found if program is not None]
    return list(dict.fromkeys(resolved))


def _absolute(program: str) -> str:
    """SPICE runs in a folder of its own, where a relative path would mean nothing."""
    on_path = shutil.which(program)
    return str(Path(program if on_path is None else on_path).absolute())


def _version(program: str) -> int | None:
    try:
        answer = subprocess.run(
            [program, "-version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    # Up to Java 8, versions read "1.8.0".
    match = re.search(rb'version "(?:1\.)?(\d+)', answer.stderr + answer.stdout)
    return int(match[1]) if match else None


def packaged_jar(relative: str) -> Path:
    """Only the jars are used: pycocoevalcap's own wrappers write into site-packages."""
    spec = find_spec("pycocoevalcap")
    if spec is not None and spec.submodule_search_locations is not None:
        for folder in spec.submodule_search_locations:
            jar = Path(folder, relative)
            if jar.is_file():
                return jar
    raise DivcapError(
        f"pycocoevalcap's {relative} is missing; run `pip install --force-reinstall pycocoevalcap`"
    )


def failure_line(output: bytes) -> str:
    """The line of a program's output that best says why it stopped."""
    lines = [line.strip() for line in output.decode(errors="replace").splitlines() if line.strip()]
    if not lines:
        return "it gave no message"
    for line in reversed(lines):
        is_stack_frame = line.startswith("at ")
        if re.search("error|exception", line, re.IGNORECASE) and not is_stack_frame:
            return line[:_LONGEST_MESSAGE]
    return lines[-1][:_LONGEST_MESSAGE]
