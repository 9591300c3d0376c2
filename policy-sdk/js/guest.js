// The component's side of the WIT.

import { Review } from "./index.js";

/** The component's exports for a policy. @param {import("./index.js").Policy<any>} policy */
export function guest(policy) {
  const { name, version, description, kinds, operations, subresources, rules = {}, settings: properties = {} } = policy;
  const hooks = /** @type {const} */ (["mutate", "validate"]).filter((hook) => policy[hook]);
  const required = Object.keys(properties).filter((key) => !("default" in properties[key]));
  const settings = Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, schema.default]));

  /** @param {"mutate" | "validate"} hook */
  const run = (hook) => (/** @type {import("./index.js").Host} */ host) => {
    try {
      // `return false` or a promise would otherwise allow everything.
      if (policy[hook]?.(settings, new Review(host)) !== undefined) {
        throw new TypeError("a hook must return nothing and cannot be async; call review.violation to refuse");
      }
    } catch (error) {
      // Only a thrown string becomes the WIT's error; anything else is a bare trap.
      throw String(error);
    }
  };

  const describe = () =>
    JSON.stringify({
      name, version, description, kinds, operations, subresources, hooks,
      rules: Object.entries(rules).map(([id, description]) => ({ id, description })),
      settings: { type: "object", properties, required, additionalProperties: false },
    });
  /** @param {{settings(): string}} setup */
  const configure = (setup) => void Object.assign(settings, JSON.parse(setup.settings()));

  return {
    describe: { describe },
    configure: { configure },
    mutate: { mutate: run("mutate") },
    validate: { validate: run("validate") },
  };
}
