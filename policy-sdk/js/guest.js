// The component's side of the WIT.

import { Review } from "./index.js";

const KEYS = [
  "name", "version", "description", "kinds", "operations", "subresources", "capabilities", "rules", "settings",
  "checkSettings", "mutate", "validate",
];

/** `return false` or a promise would otherwise allow everything. @param {() => unknown} hook */
function attempt(hook) {
  try {
    if (hook() !== undefined) {
      throw new TypeError("a hook must return nothing and cannot be async; call review.violation to refuse");
    }
  } catch (error) {
    // Only a thrown string becomes the WIT's error; anything else is a bare trap.
    throw String(error);
  }
}

/** The component's exports for a policy. @param {import("./index.js").Policy<any>} policy */
export function guest(policy) {
  const { name, version, description, kinds, operations, subresources, capabilities } = policy;
  const { rules = {}, settings: properties = {} } = policy;
  const hooks = /** @type {const} */ (["mutate", "validate"]).filter((hook) => policy[hook]);
  const unknown = Object.keys(policy).find((key) => !KEYS.includes(key));
  if (unknown) throw new TypeError(`a policy has no key ${unknown}, only ${KEYS.join(", ")}`);
  if (hooks.length === 0) throw new TypeError("a policy needs mutate, validate or both");
  const required = Object.keys(properties).filter((key) => !("default" in properties[key]));
  const settings = Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, schema.default]));

  /** @param {"mutate" | "validate"} hook */
  const run = (hook) => (/** @type {import("./index.js").Host} */ host) =>
    attempt(() => policy[hook]?.(settings, new Review(host)));

  const describe = () =>
    JSON.stringify({
      name, version, description, kinds, operations, subresources, capabilities, hooks,
      rules: Object.entries(rules).map(([id, description]) => ({ id, description })),
      settings: { type: "object", properties, required, additionalProperties: false },
    });
  /** @param {{settings(): string}} setup */
  const configure = (setup) => {
    Object.assign(settings, JSON.parse(setup.settings()));
    attempt(() => policy.checkSettings?.(settings));
  };

  return {
    describe: { describe },
    configure: { configure },
    mutate: { mutate: run("mutate") },
    validate: { validate: run("validate") },
  };
}
