// Kubernetes quantities, held exactly.

// No BigInt literals in this file: the bundler of jco warns of each.
const [ZERO, ONE, TEN, KILO, KIBI, UNIT] = [0, 1, 10, 1000, 1024, 1e9].map(BigInt);
const LARGEST_BINARY = (BigInt(2 ** 63) - ONE) * UNIT;
const BINARY = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const SYNTAX = /^[ \t\n\f\r]*([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,9})|([KMGTPE]i|[numkMGTPE]))?[ \t\n\f\r]*$/;

/** An amount such as `500m` or `1.5Gi`. `<` and `>` compare by value; for equality, call `equals`. */
export class Quantity {
  #binary;

  /** @param {bigint} nanos The value in billionths. */
  constructor(nanos = ZERO, binary = false) {
    this.nanos = nanos;
    this.#binary = binary;
  }

  /** @param {string | number} value */
  static parse(value) {
    const text = String(value);
    const parts = SYNTAX.exec(text);
    if (!parts) throw new TypeError(`"${text.slice(0, 64)}" is not a quantity such as 500m, 1.5Gi or 2`);
    const [, sign, whole, fraction = "", exponent = "0", suffix = ""] = parts;
    const binary = BINARY.includes(suffix);
    const digits = BigInt(whole + fraction) * KIBI ** BigInt(BINARY.indexOf(suffix) + 1);
    const power = Number(exponent) + (binary ? 9 : DECIMAL.indexOf(suffix) * 3) - fraction.length;
    // Beyond this bound a power changes nothing but the cost. A fraction of a billionth rounds up.
    const scale = TEN ** BigInt(Math.min(Math.abs(power), text.length + 40));
    let nanos = power >= 0 ? digits * scale : (digits + scale - ONE) / scale;
    if (binary && nanos > LARGEST_BINARY) nanos = LARGEST_BINARY;
    if (nanos >= BigInt(2 ** 127)) throw new TypeError(`"${text.slice(0, 64)}" is too large: the limit is 1e29`);
    return new Quantity(sign === "-" ? -nanos : nanos, binary);
  }

  /** @param {Quantity} other */
  equals(other) {
    return this.nanos === other.nanos;
  }

  /** @param {Quantity} other */
  plus(other) {
    return new Quantity(this.nanos + other.nanos, this.#binary || other.#binary);
  }

  /** Rounded toward zero at the ninth decimal. @param {Quantity} factor */
  times(factor) {
    return new Quantity((this.nanos * factor.nanos) / UNIT, this.#binary);
  }

  /** Without this, `<` would compare the texts, and `+` would join them. @param {string} hint */
  [Symbol.toPrimitive](hint) {
    if (hint === "default") throw new TypeError("for quantities, use plus, equals or a template string");
    return hint === "number" ? this.nanos : this.toString();
  }

  /** The canonical form: no fraction, and the largest suffix that allows that. */
  toString() {
    if (this.nanos === ZERO) return "0";
    const binary = this.#binary && this.nanos % (KIBI * UNIT) === ZERO;
    const [step, suffixes] = binary ? [KIBI, BINARY] : [KILO, DECIMAL];
    let [value, index] = [binary ? this.nanos / (KIBI * UNIT) : this.nanos, 0];
    for (; value % step === ZERO && index + 1 < suffixes.length; index++) value /= step;
    return `${value}${suffixes[index]}`;
  }

  toJSON() {
    return this.toString();
  }
}
