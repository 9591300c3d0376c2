"""Container image references, normalised as container runtimes do."""

import re
from dataclasses import dataclass

from .error import PolicyError

DOCKER_HUB = "docker.io"
LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
HOST = re.compile(rf"(?:{LABEL}(?:\.{LABEL})*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?")
PATH = re.compile(r"(?=.{1,255}$)[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*")
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")


def _require(holds: object, text: str, problem: str) -> None:
    if not holds:
        raise PolicyError(f'"{text[:512]}" is not a valid image name: {problem}')


def _is_host(segment: str) -> bool:
    return segment == "localhost" or re.search("[.:A-Z]", segment) is not None


def _registry(host: str, text: str) -> str:
    _require(HOST.fullmatch(host), text, "the registry is not a host with an optional port")
    if not _is_host(host.lower()):
        # Written in lower case, it would be an organisation on Docker Hub.
        return host.upper()
    return DOCKER_HUB if host.lower() == "index.docker.io" else host.lower()


def _plain_port(name: str) -> str:
    """A repository's name with one spelling of its port."""
    return re.sub(r":0*([0-9]+)/", r":\1/", name).replace(":443/", "/")


def _check_path(path: str, text: str) -> None:
    problem = "a repository is up to 255 lower-case letters and digits, joined by '.', '_', '-' or '/'"
    _require(PATH.fullmatch(path), text, problem)


@dataclass(frozen=True)
class Image:
    """`nginx`, `docker.io/nginx` and `index.docker.io/library/nginx` are equal."""

    registry: str
    path: str
    tag: str | None
    digest: str | None

    @staticmethod
    def parse(text: str) -> "Image":
        _require(not re.fullmatch("[0-9a-f]{64}", text), text, "it is a bare image id")
        named, at, digest = text.partition("@")
        host, slash, rest = named.partition("/")
        if not (slash and _is_host(host)):
            host, rest = DOCKER_HUB, named
        path, colon, tag = rest.partition(":")
        registry = _registry(host, text)
        path = f"library/{path}" if registry == DOCKER_HUB and "/" not in path else path
        _check_path(path, text)
        _require(not colon or TAG.fullmatch(tag), text, "a tag is 1 to 128 letters, digits, '_', '.' or '-'")
        _require(not at or DIGEST.fullmatch(digest), text, "a digest is sha256: and 64 lower-case hex digits")
        return Image(registry, path, tag or None, digest or None)

    def is_latest(self) -> bool:
        """Whether a pull follows the tag `latest`, written or implied. A digest wins over any tag."""
        return self.digest is None and self.tag in (None, "latest")

    def __str__(self) -> str:
        version = (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")
        return f"{self.registry}/{self.path}{version}"


@dataclass(frozen=True)
class ImagePrefix:
    """A registry, or a repository and all below it. It matches whole segments only.

    On Docker Hub, `nginx` is the official image, `bitnami/` is an organisation, and `docker.io/nginx` is either.
    """

    _text: str
    _name: str
    _official: str | None

    @staticmethod
    def parse(text: str) -> "ImagePrefix":
        _require("*" not in text, text, "a prefix takes no wildcard, and matches all that is below it")
        trimmed = text.removesuffix("/")
        host, _, path = trimmed.partition("/")
        has_host = _is_host(host)
        if not has_host:
            host, path = DOCKER_HUB, trimmed
        _require(not re.search("[:@]", path), text, "a prefix has no scheme, tag or digest")
        registry = _registry(host, text)
        if has_host and not path:
            return ImagePrefix(text, registry, None)
        _check_path(path, text)
        may_be_official = registry == DOCKER_HUB and "/" not in path and trimmed == text
        official = f"{registry}/library/{path}" if may_be_official else None
        return ImagePrefix(text, official if official and not has_host else f"{registry}/{path}", official)

    def matches(self, image: Image) -> bool:
        name = _plain_port(f"{image.registry}/{image.path}")
        return name == self._official or f"{name}/".startswith(_plain_port(f"{self._name}/"))

    def __str__(self) -> str:
        return self._text
