// Write Stile admission policies in JavaScript.

import { Field } from "./field.js";

export { Field };
export { Image, ImagePrefix } from "./image.js";
export { Quantity } from "./quantity.js";

/**
 * The default export of policy.js.
 * @template S
 * @typedef {object} Policy
 * @property {string} name
 * @property {string} version
 * @property {string} [description]
 * @property {Record<string, string>} [rules] Each rule's id and description.
 * @property {string[]} [kinds]
 * @property {string[]} [operations]
 * @property {string[]} [subresources]
 * @property {string[]} [capabilities] `imageSignatures`, `lookup:group/Kind`, or `lookup:*` for the kinds allowed.
 * @property {Record<string, Record<string, unknown>>} [settings] A JSON Schema each; required unless it has a `default`.
 * @property {(settings: S) => void} [checkSettings] Runs at load, and throws to refuse them.
 * @property {(settings: S, review: Review) => void} [mutate]
 * @property {(settings: S, review: Review) => void} [validate]
 */

/**
 * @typedef {object} Host
 * @property {(pointer: string) => string | undefined} json
 * @property {(rule: string, path: string, message: string) => void} violation
 * @property {(path: string, json: string) => void} set
 * @property {(path: string, json: string) => void} insert
 * @property {(path: string) => void} remove
 * @property {(query: string) => string} lookupJson
 * @property {(image: string, signers: string) => string} verifyImage
 * @property {(message: string) => void} log
 */

/**
 * Narrows a lookup. In its JSON pointers, `*` stands for every item.
 * @typedef {object} Query
 * @property {string} [namespace]
 * @property {string} [name]
 * @property {object} [labels] A Kubernetes label selector.
 * @property {{path: string, value: string}} [having] A string at a pointer, which the host finds by an index.
 * @property {string[]} [fields] Pointers to the only parts to copy.
 */

/** None of the signers has signed an image. The message says why. */
export class ImageRefused extends Error {
  name = "ImageRefused";
}

/** Where Kubernetes' own kinds keep a Pod's metadata and spec. */
const POD_ROOTS = [[], ["spec", "template"], ["spec", "jobTemplate", "spec", "template"], ["template"]];

/** JSON.stringify, but refusing what it would quietly write as null or not at all. @param {unknown} value */
function encode(value) {
  if (value === undefined) throw new TypeError("cannot write undefined; call review.remove to take a field out");
  return JSON.stringify(value, (_, item) => {
    if (typeof item === "number" && !Number.isFinite(item)) throw new TypeError(`cannot write ${item}`);
    return item;
  });
}

/** One admission request. Changes apply in order after `mutate` returns; reading gives the object as it came. */
export class Review {
  #host;
  /** @type {Field | undefined} */
  #object;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /** The value at a JSON pointer into the AdmissionRequest, such as `/userInfo/groups`. @param {string} pointer */
  request(pointer) {
    const text = this.#host.json(pointer);
    return text === undefined ? undefined : JSON.parse(text);
  }

  get object() {
    return (this.#object ??= new Field("", this.request("/object")));
  }

  get oldObject() {
    return new Field("", this.request("/oldObject"));
  }

  /** The object as a Pod. If the policy was matched to a workload itself, its pod template. */
  pod() {
    for (const keys of POD_ROOTS) {
      const root = this.object.get(...keys);
      const spec = root.get("spec");
      if (!spec.get("containers").isSet()) continue;
      const lists = ["initContainers", "containers", "ephemeralContainers"];
      return { metadata: root.get("metadata"), spec, containers: () => lists.flatMap((name) => spec.get(name).items()) };
    }
    throw new TypeError("/spec/containers is missing, and this policy is for Pods");
  }

  /**
   * The cluster's objects of `group/Kind` that match, by namespace and then name. Needs the capability `lookup`.
   * @param {string} kind @param {Query} [query]
   */
  lookup(kind, query) {
    /** @type {unknown[]} */
    const found = JSON.parse(this.#host.lookupJson(encode({ ...query, kind })));
    return found.map((object) => new Field("", object));
  }

  /**
   * The digest of `image`, or throws `ImageRefused`. Needs the capability `imageSignatures`.
   * @param {import("./image.js").Image} image
   * @param {object} signers In the shape of a policy's `spec.verify`, with each key as PEM text.
   */
  verifyImage(image, signers) {
    try {
      return this.#host.verifyImage(String(image), encode(signers));
    } catch (error) {
      const { payload } = /** @type {{payload?: unknown}} */ (error);
      throw typeof payload === "string" ? new ImageRefused(payload) : error;
    }
  }

  /** @param {string} rule @param {Field} field @param {string} message */
  violation(rule, field, message) {
    this.#host.violation(rule, field.path, message);
  }

  /** Makes any missing parents. @param {Field} field @param {unknown} value */
  set(field, value) {
    this.#host.set(field.path, encode(value));
  }

  /** @param {Field} field @param {unknown} value */
  setDefault(field, value) {
    if (!field.isSet()) this.set(field, value);
  }

  /** Makes the list if it is absent. @param {Field} list @param {unknown} value */
  append(list, value) {
    this.#host.set(`${list.path}/-`, encode(value));
  }

  /**
   * Adds before `index`. That shifts later items, so change those first.
   * @param {Field} list @param {number} index @param {unknown} value
   */
  insert(list, index, value) {
    this.#host.insert(`${list.path}/${index}`, encode(value));
  }

  /** Removes `field` if it is set. That shifts later items of a list, so go from the last. @param {Field} field */
  remove(field) {
    if (field.isSet()) this.#host.remove(field.path);
  }

  /** @param {string} message */
  log(message) {
    this.#host.log(message);
  }
}
