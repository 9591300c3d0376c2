// Write Stile admission policies in JavaScript.

import { Field, podAt } from "./field.js";
import { Reader, encode } from "./reader.js";

export { Field };
export { WorkloadReview } from "./check.js";
export { Image, ImagePrefix } from "./image.js";
export { Quantity } from "./quantity.js";
export { ImageRefused } from "./reader.js";
export { Writes } from "./writes.js";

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
 * @property {string[]} [capabilities] `imageSignatures`, `imageMetadata`, `authorizer`, `lookup:group/Kind`, or
 *   `lookup:*` for the kinds allowed. For `check`, also `podPolicies` and `create:group/Kind`. For `reconcile`,
 *   `write:group/Kind` or `write:*`.
 * @property {Record<string, Record<string, unknown>>} [settings] A JSON Schema each; required unless it has a `default`.
 * @property {(settings: S) => void} [checkSettings] Runs at load, and throws to refuse them.
 * @property {(settings: S, review: Review) => void} [mutate]
 * @property {(settings: S, review: Review) => void} [validate]
 * @property {(settings: S, review: import("./check.js").WorkloadReview) => import("./check.js").Answer} [check]
 * @property {(settings: S, review: Review) => import("./writes.js").Writes} [reconcile]
 * @property {(settings: S) => string[]} [hooksInUse] Which of the hooks these settings have a use for.
 */

/** Where Kubernetes' own kinds keep a Pod's metadata and spec. */
const POD_ROOTS = [[], ["spec", "template"], ["spec", "jobTemplate", "spec", "template"], ["template"]];

/** One admission request. Changes apply in order after `mutate` returns; reading gives the object as it came. */
export class Review extends Reader {
  #host;

  /** @param {import("./reader.js").Host} host */
  constructor(host) {
    super(host);
    this.#host = host;
  }

  get oldObject() {
    return new Field("", this.request("/oldObject"));
  }

  /** The object as a Pod. If the policy was matched to a workload itself, its pod template. */
  pod() {
    for (const keys of POD_ROOTS) {
      const root = this.object.get(...keys);
      if (root.get("spec", "containers").isSet()) return podAt(root);
    }
    throw new TypeError("/spec/containers is missing, and this policy is for Pods");
  }

  /** @param {string} rule @param {Field} field @param {string} message */
  violation(rule, field, message) {
    this.#host.violation(rule, field.path, message);
  }

  /**
   * Says what the violations that follow rest on, as pointers such as `/object/spec/replicas`.
   * @param {{values?: string[], presence?: string[]}} basis
   */
  restsOn(basis) {
    this.#host.restsOn(JSON.stringify(basis));
  }

  /**
   * Adds to the request's entry in the API server's audit log, whatever the verdict. For `validate` alone.
   * @param {string} key @param {string} value
   */
  auditAnnotation(key, value) {
    this.#host.auditAnnotation(key, value);
  }

  /** The type of `field` and how it is merged, unless the object's kind has no known schema. @param {Field} field */
  schema(field) {
    const text = this.#host.schema(field.path);
    return text === undefined ? undefined : JSON.parse(text);
  }

  /**
   * As `schema`, at a JSON pointer into an object of another kind.
   * @param {string} apiVersion @param {string} kind @param {string} path
   */
  schemaOf(apiVersion, kind, path) {
    const text = this.#host.schemaOf(apiVersion, kind, path);
    return text === undefined ? undefined : JSON.parse(text);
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
}
