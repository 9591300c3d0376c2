// Write Stile admission policies in JavaScript.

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
 * @property {Record<string, Record<string, unknown>>} [settings] A JSON Schema each; required unless it has a `default`.
 * @property {(settings: S, review: Review) => void} [mutate]
 * @property {(settings: S, review: Review) => void} [validate]
 */

/**
 * @typedef {object} Host
 * @property {(pointer: string) => string | undefined} json
 * @property {(rule: string, path: string, message: string) => void} violation
 * @property {(path: string, json: string) => void} set
 * @property {(path: string) => void} remove
 */

/** A place in an object. Absent and null both read as undefined; a wrong type throws. */
export class Field {
  /** @param {string} path @param {any} value */
  constructor(path, value) {
    this.path = path;
    this.value = value ?? undefined;
  }

  /** @param {string} key @param {string[]} rest @returns {Field} */
  get(key, ...rest) {
    const map = this.#read(typeof this.value === "object" && !Array.isArray(this.value), "a map") ?? {};
    const segment = key.replaceAll("~", "~0").replaceAll("/", "~1");
    const field = new Field(`${this.path}/${segment}`, Object.hasOwn(map, key) ? map[key] : undefined);
    return rest.reduce((parent, next) => parent.get(next), field);
  }

  items() {
    /** @type {unknown[]} */
    const items = this.#read(Array.isArray(this.value), "a list") ?? [];
    return items.map((item, index) => new Field(`${this.path}/${index}`, item));
  }

  /** @returns {string | undefined} */
  string() {
    return this.#read(typeof this.value === "string", "a string");
  }

  /** @returns {boolean | undefined} */
  boolean() {
    return this.#read(typeof this.value === "boolean", "true or false");
  }

  /** @returns {number | undefined} */
  integer() {
    return this.#read(Number.isSafeInteger(this.value), "an integer below 2^53");
  }

  /** @param {boolean} fits @param {string} name */
  #read(fits, name) {
    if (this.value !== undefined && !fits) throw new TypeError(`${this.path || "the object"} must be ${name}`);
    return this.value;
  }
}

/** One admission request. Changes apply after `mutate` returns. */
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

  pod() {
    if (this.object.get("kind").string() !== "Pod") throw new TypeError("the object is not a Pod");
    const spec = this.object.get("spec");
    const lists = ["containers", "initContainers", "ephemeralContainers"];
    return { metadata: this.object.get("metadata"), spec, containers: () => lists.flatMap((name) => spec.get(name).items()) };
  }

  /** @param {string} rule @param {Field} field @param {string} message */
  violation(rule, field, message) {
    this.#host.violation(rule, field.path, message);
  }

  /** @param {Field} field @param {unknown} value */
  set(field, value) {
    this.#host.set(field.path, JSON.stringify(value));
  }

  /** @param {Field} field @param {unknown} value */
  append(field, value) {
    this.#host.set(`${field.path}/-`, JSON.stringify(value));
  }

  /** @param {Field} field */
  remove(field) {
    this.#host.remove(field.path);
  }
}
