# SPDX-License-Identifier: GPL-2.0
"""Debian packages, downloaded with a private apt state and unpacked into the cache.

Nothing is installed and no maintainer script runs, so this needs neither root
nor emulation, and it works for any architecture.
"""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import Argv, Failure, cache, capture, say, settings, step

RETRY = "Check the network, or set MIRROR to a Debian mirror's URL. The next run resumes."
KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"


class Apt:
    """apt-get on its own state in `home`. Without `sources`, it reads the host's."""

    def __init__(
        self, home: Path, arch: str, sources: Sequence[str] = (), foreign: Sequence[str] = ()
    ) -> None:
        self.home = home
        self.archives = home / "archives"
        for folder in ("lists/partial", "archives/partial", "empty"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / "status").touch()
        (home / "sources.list").write_text("".join(line + "\n" for line in sources))
        settings = {
            "Dir::State": home,
            "Dir::State::status": home / "status",
            "Dir::Cache": home,
            "Dir::Etc::preferences": home / "status",
            "Dir::Etc::preferencesparts": home / "empty",
            "APT::Architecture": arch,
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        if sources:
            settings["Dir::Etc::sourcelist"] = home / "sources.list"
            settings["Dir::Etc::sourceparts"] = home / "empty"
        # The host's proxy settings carry over; its hooks must not.
        lines = ["#clear APT::Update;", "#clear DPkg;", "#clear APT::Architectures;"]
        lines += [f'{key} "{value}";' for key, value in settings.items()]
        lines += [f'APT::Architectures:: "{one}";' for one in (arch, *foreign)]
        (home / "apt.conf").write_text("\n".join(lines) + "\n")
        strict = ["--error-on=any"] if sources else []
        self.get("Reading the package index", "update", *strict)

    def get(self, title: str, *args: str) -> None:
        argv = ["apt-get", "-q", "-y", "-c", str(self.home / "apt.conf"), *args]
        step(title, argv, cache.log(self.home.name), cwd=self.archives, hint=RETRY)

    def versions(self, source: str) -> list[str]:
        """Newest first. The index may list more than the mirror has the files of."""
        argv: Argv = ["apt-cache", "-c", self.home / "apt.conf", "showsrc", "--only-source", source]
        found = set(re.findall(r"^Version: (\S+)", capture(argv), re.MULTILINE))
        return sorted(found, key=lambda v: list(map(int, re.findall(r"\d+", v))), reverse=True)

    def tarball(self, title: str, source: str, version: str = "") -> Path:
        """Download the upstream tarball of a source package."""
        wanted = f"{source}={version}" if version else source
        self.get(f"Downloading {title}", "source", "--download-only", "--tar-only", wanted)
        upstream = re.sub(r"^\d+:|-[^-]*$", "", version) or "*"
        return max(self.archives.glob(f"{source}_{upstream}.orig.tar.*"))

    def unpack(self, target: Path) -> None:
        """Unpack what was downloaded, then drop the downloads."""
        packages = sorted(self.archives.glob("*.deb"))
        say(f"Unpacking {len(packages)} packages...")
        untar = 'tar -xC "$2" --keep-directory-symlink --no-same-owner'
        pipeline = f'set -o pipefail; dpkg-deb --fsys-tarfile "$1" | {untar}'
        for package in packages:
            capture(["bash", "-c", pipeline, "-", package, target], what=f"cannot unpack {package}")
        cache.remove(self.home)


def untar(tarball: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    argv: Argv = ["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner"]
    step(f"Unpacking {tarball.name}", argv, cache.log("untar"), cwd=target)


def host_arch() -> str:
    if not shutil.which("apt-get"):
        raise Failure(
            "the automatic set-up needs Debian or Ubuntu (apt-get is missing); "
            "docs/commands.md says how to bring your own tools"
        )
    return capture(["dpkg", "--print-architecture"]).strip()


def host_file(package: str, path: str) -> Path:
    """A file of a package of the host's distribution, which need not be installed."""
    if Path("/", path).exists():
        return Path("/", path)

    def fill(target: Path) -> None:
        apt = Apt(cache.root() / "apt" / package, host_arch())
        apt.get(f"Downloading {package}", "download", package)
        apt.unpack(target)

    return cache.produce(cache.root() / "host" / package, fill) / path


def mirror() -> str:
    """MIRROR, or else the mirror that mmdebstrap would choose."""
    if settings.text("MIRROR"):
        return settings.text("MIRROR")
    mmdebstrap = host_file("mmdebstrap", "usr/bin/mmdebstrap")
    # Without a package index, all that this does is write sources.list.
    options = "--mode=chrootless --variant=extract --skip=check/chrootless,check/signed-by,update"
    with tempfile.TemporaryDirectory() as scratch:
        capture(
            [mmdebstrap, *options.split(), "trixie", f"{scratch}/root"],
            what="cannot find a Debian mirror; set MIRROR to one's URL",
        )
        words = Path(scratch, "root/etc/apt/sources.list").read_text().split()
    return next(word for word in words if "://" in word)


def archive(
    name: str, suites: Sequence[str], kind: str = "deb", arch: str = "", foreign: Sequence[str] = ()
) -> Apt:
    arch = arch or host_arch()
    keyring = str(host_file("debian-archive-keyring", KEYRING)).replace(" ", "%20")
    url = mirror()
    sources = [f"{kind} [signed-by={keyring}] {url} {suite} main" for suite in suites]
    return Apt(cache.root() / "apt" / name, arch, sources, foreign)


def root(
    name: str,
    suites: Sequence[str],
    packages: Sequence[str],
    links: Mapping[str, str],
    arch: str = "",
) -> Path:
    """A folder that holds `packages` with their dependencies, and the symbolic `links`."""
    path = cache.root() / f"{name}-{cache.digest(suites, packages, links, arch)}"

    def fill(target: Path) -> None:
        foreign = sorted({one.partition(":")[2] for one in packages if ":" in one})
        apt = archive(path.name, suites, arch=arch, foreign=foreign)
        # Without this, the pattern matches the foreign architectures' essential packages too.
        own = f"?essential?architecture({arch or host_arch()})"
        wanted = [own if one == "?essential" else one for one in packages]
        # An interrupted run may have left versions that have been replaced since.
        apt.get("Checking earlier downloads", "autoclean")
        apt.get(f"Downloading the {name} packages", "install", "--download-only", *wanted)
        apt.unpack(target)
        for mount_point in ("mnt", "share"):
            (target / mount_point).mkdir(exist_ok=True)
        for link, destination in links.items():
            (target / link).parent.mkdir(parents=True, exist_ok=True)
            (target / link).unlink(missing_ok=True)
            (target / link).symlink_to(destination)

    return cache.produce(path, fill)


def package(name: str, suite: str, arch: str = "") -> Path:
    """A folder that holds one package of `suite`, without its dependencies."""
    path = cache.root() / "-".join(filter(None, (name, suite, arch)))

    def fill(target: Path) -> None:
        apt = archive(path.name, [suite], arch=arch)
        apt.get(f"Downloading {name} from Debian {suite}", "download", name)
        apt.unpack(target)

    return cache.produce(path, fill)
