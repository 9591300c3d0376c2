// Places in an object, and what is there.

import { Image } from "./image.js";
import { Quantity } from "./quantity.js";

/** A place in an object. Absent and null both read as undefined; a wrong type throws. */
export class Field {
  /** @param {string} path @param {any} value */
  constructor(path, value) {
    this.path = path;
    this.value = value ?? undefined;
  }

  /** @param {string[]} keys @returns {Field} */
  get(...keys) {
    /** @type {Field} */
    let field = this;
    // Iterators and spreads are slow in an interpreter, and policies call this more than anything else.
    for (let index = 0; index < keys.length; index++) field = field.#child(keys[index]);
    return field;
  }

  isSet() {
    return this.value !== undefined;
  }

  /** @returns {[string, Field][]} */
  entries() {
    return Object.keys(this.#map()).map((key) => [key, this.#child(key)]);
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

  quantity() {
    const exact = typeof this.value === "number" && Math.abs(this.value) <= Number.MAX_SAFE_INTEGER;
    this.#read(exact || typeof this.value === "string", "a quantity, in quotes from 2^53 up");
    return this.#parse(Quantity.parse);
  }

  image() {
    this.string();
    return this.#parse(Image.parse);
  }

  toJSON() {
    return this.value ?? null;
  }

  /** @param {string} key */
  #child(key) {
    const map = this.#map();
    const segment = key.includes("~") || key.includes("/") ? key.replaceAll("~", "~0").replaceAll("/", "~1") : key;
    return new Field(`${this.path}/${segment}`, Object.hasOwn(map, key) ? map[key] : undefined);
  }

  #map() {
    return this.#read(typeof this.value === "object" && !Array.isArray(this.value), "a map") ?? {};
  }

  /** @template T @param {(value: any) => T} parse */
  #parse(parse) {
    try {
      return this.isSet() ? parse(this.value) : undefined;
    } catch (error) {
      throw new TypeError(`${this.path}: ${/** @type {Error} */ (error).message}`);
    }
  }

  /** @param {boolean} fits @param {string} name */
  #read(fits, name) {
    if (this.value !== undefined && !fits) throw new TypeError(`${this.path || "the object"} must be ${name}`);
    return this.value;
  }
}

/** The parts of a Pod, or of a pod template. @param {Field} root */
export function podAt(root) {
  const [spec, lists] = [root.get("spec"), ["initContainers", "containers", "ephemeralContainers"]];
  return { metadata: root.get("metadata"), spec, containers: () => lists.flatMap((name) => spec.get(name).items()) };
}
