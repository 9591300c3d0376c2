// Container image references, normalised as container runtimes do.

const DOCKER_HUB = "docker.io";
const LABEL = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";
const HOST = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*|\\[[0-9a-f:]+\\])(?::\\d+)?$`, "i");
const PATH = /^(?=.{1,255}$)[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$/;

/** @param {boolean} holds @param {string} text @param {string} problem */
function check(holds, text, problem) {
  if (!holds) throw new TypeError(`"${text.slice(0, 512)}" is not a valid image name: ${problem}`);
}

/** @param {string} text @param {string} mark @returns {[string, string | undefined]} */
function splitOnce(text, mark) {
  const index = text.indexOf(mark);
  return index < 0 ? [text, undefined] : [text.slice(0, index), text.slice(index + 1)];
}

/** @param {string} segment */
function isHost(segment) {
  return segment === "localhost" || /[.:A-Z]/.test(segment);
}

/** @param {string} host @param {string} text */
function registryOf(host, text) {
  check(HOST.test(host), text, "the registry is not a host with an optional port");
  // Written in lower case, it would be an organisation on Docker Hub.
  if (!isHost(host.toLowerCase())) return host.toUpperCase();
  return host.toLowerCase() === "index.docker.io" ? DOCKER_HUB : host.toLowerCase();
}

/** @param {string} path @param {string} text */
function checkPath(path, text) {
  check(PATH.test(path), text, "a repository is up to 255 lower-case letters and digits, joined by '.', '_', '-' or '/'");
}

/** `nginx`, `docker.io/nginx` and `index.docker.io/library/nginx` are one image. */
export class Image {
  /** @param {string} registry @param {string} path @param {string} [tag] @param {string} [digest] */
  constructor(registry, path, tag, digest) {
    this.registry = registry;
    this.path = path;
    this.tag = tag;
    this.digest = digest;
  }

  /** @param {string} text */
  static parse(text) {
    check(!/^[0-9a-f]{64}$/.test(text), text, "it is a bare image id");
    const [named, digest] = splitOnce(text, "@");
    const [first, others] = splitOnce(named, "/");
    const [host, rest] = others !== undefined && isHost(first) ? [first, others] : [DOCKER_HUB, named];
    const [name, tag] = splitOnce(rest, ":");
    const registry = registryOf(host, text);
    const path = registry === DOCKER_HUB && !name.includes("/") ? `library/${name}` : name;
    checkPath(path, text);
    check(tag === undefined || TAG.test(tag), text, "a tag is 1 to 128 letters, digits, '_', '.' or '-'");
    check(digest === undefined || DIGEST.test(digest), text, "a digest is sha256: and 64 lower-case hex digits");
    return new Image(registry, path, tag, digest);
  }

  /** Whether a pull follows the tag `latest`, written or implied. A digest wins over any tag. */
  isLatest() {
    return this.digest === undefined && (this.tag ?? "latest") === "latest";
  }

  toString() {
    return `${this.registry}/${this.path}${this.tag ? `:${this.tag}` : ""}${this.digest ? `@${this.digest}` : ""}`;
  }

  toJSON() {
    return this.toString();
  }
}

/**
 * A registry, or a repository and all below it. It matches whole segments only.
 * On Docker Hub, `nginx` is the official image, `bitnami/` is an organisation, and `docker.io/nginx` is either.
 */
export class ImagePrefix {
  #name;
  #official;

  /** @private @param {string} name @param {string} [official] */
  constructor(name, official) {
    this.#name = name;
    this.#official = official;
  }

  /** @param {string} text */
  static parse(text) {
    check(!text.includes("*"), text, "a prefix takes no wildcard, and matches all that is below it");
    const trimmed = text.replace(/\/$/, "");
    const [first, rest = ""] = splitOnce(trimmed, "/");
    const hasHost = isHost(first);
    const [host, path] = hasHost ? [first, rest] : [DOCKER_HUB, trimmed];
    check(!/[:@]/.test(path), text, "a prefix has no scheme, tag or digest");
    const registry = registryOf(host, text);
    if (hasHost && !path) return new ImagePrefix(registry);
    checkPath(path, text);
    const mayBeOfficial = registry === DOCKER_HUB && !path.includes("/") && trimmed === text;
    const official = mayBeOfficial ? `${registry}/library/${path}` : undefined;
    return new ImagePrefix(official && !hasHost ? official : `${registry}/${path}`, official);
  }

  /** @param {Image} image */
  matches(image) {
    const plainPort = (/** @type {string} */ name) => name.replace(/:0*(\d+)\//, ":$1/").replace(":443/", "/");
    const name = plainPort(`${image.registry}/${image.path}`);
    return name === this.#official || `${name}/`.startsWith(plainPort(`${this.#name}/`));
  }
}
