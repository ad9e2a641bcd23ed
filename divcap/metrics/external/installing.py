"""Fetching what METEOR, SPICE and FENSE's error detector need, into the user's caches."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.downloading import download
from divcap.files.locking import locked
from divcap.messages import tell
from divcap.metrics.external import fense
from divcap.metrics.external.java import failure_line, find_java, metrics_folder
from divcap.metrics.external.spice import JAVA_VERSIONS, corenlp_jars

# Stanford's own zip of this release has had more than one checksum. Maven's files never change.
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
_CORENLP = "edu/stanford/nlp/stanford-corenlp/3.6.0"
_JAVA_PACKAGE = ("--override-channels", "-c", "conda-forge", "openjdk=11")
_JAVA_BY_HAND = (
    "install Java 11 (`conda create -n java11 -c conda-forge openjdk=11`, your system's openjdk-11 package, "
    "or https://adoptium.net), and set DIVCAP_JAVA to its `java` program"
)


def install_java() -> None:
    """Java 11, which runs both jars, from conda-forge. It changes neither PATH nor any environment."""
    if _has_java():
        return
    installer = _find_conda()
    if installer is None:
        raise DivcapError(f"there is no micromamba, mamba or conda to install it with; {_JAVA_BY_HAND}")
    home = metrics_folder() / "java"
    # conda writes its own path into what it installs, so it cannot work in a draft folder.
    with locked(home):
        if _has_java():  # another process installed it meanwhile
            return
        shutil.rmtree(home, ignore_errors=True)
        tell(f"Installing Java 11 into {home}")
        command = [installer, "create", "-y", "-q", "-p", str(home), *_JAVA_PACKAGE]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode != 0:
            shutil.rmtree(home, ignore_errors=True)
            raise DivcapError(
                f"{installer} failed ({failure_line(done.stdout + done.stderr)}); {_JAVA_BY_HAND}"
            )


def _find_conda() -> str | None:
    for name in ("micromamba", "mamba", "conda"):
        program = shutil.which(name)
        if program is not None:
            return program
    return None


def _has_java() -> bool:
    try:
        find_java(*JAVA_VERSIONS)
    except DivcapError:
        return False
    return True


def install_corenlp(repository: str = MAVEN_CENTRAL) -> None:
    """Each missing jar, checked against the SHA-1 that the Maven repository publishes beside it."""
    for jar in corenlp_jars():
        if jar.is_file():
            continue
        url = f"{repository.rstrip('/')}/{_CORENLP}/{jar.name}"
        try:
            download(url, jar, checksum=f"sha1:{_published_sha1(url)}", size=None)
        except DivcapError as error:
            names = " and ".join(each.name for each in corenlp_jars() if not each.is_file())
            raise DivcapError(
                f"{error}. Name another Maven repository with --maven, or put {names} in {jar.parent}"
            ) from error


def _published_sha1(url: str) -> str:
    with tempfile.TemporaryDirectory(prefix="divcap-") as folder:
        target = Path(folder, f"{url.rpartition('/')[2]}.sha1")
        download(f"{url}.sha1", target, checksum=None, size=None)
        match = re.match(rb"\s*([0-9a-fA-F]{40})\b", target.read_bytes())
    if not match:
        raise DivcapError(f"{target.name}: the repository's answer is not a checksum")
    return match[1].decode()


def install_detector(url: str = fense.DETECTOR_URL, checksum: str = fense.DETECTOR_CHECKSUM) -> None:
    fense.DETECTOR_BASE.install()
    try:
        download(url, fense.detector_path(), checksum=checksum, size=None)
    except DivcapError as error:
        raise DivcapError(f"{error}. You can put the file at {fense.detector_path()}") from error
