// The component's side of the WIT.

import { Review, WorkloadReview, Writes } from "./index.js";
import { encode } from "./reader.js";

const KEYS = [
  "name", "version", "description", "kinds", "operations", "subresources", "capabilities", "rules", "settings",
  "checkSettings", "mutate", "validate", "check", "reconcile", "hooksInUse",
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

/** @param {import("./check.js").Answer | undefined} answer */
function encodeAnswer(answer) {
  if (typeof answer?.state !== "string") {
    throw new TypeError('check must return an answer, such as { state: "ready" }, and cannot be async');
  }
  // A delay is often the difference of two dates, and the host takes whole seconds from 0 up.
  const { afterSeconds: after } = answer;
  return encode({ ...answer, afterSeconds: typeof after === "number" ? Math.max(0, Math.ceil(after)) : after });
}

/** To take nothing for no writes would delete all that the policy has made. @param {unknown} writes */
function encodeWrites(writes) {
  if (!(writes instanceof Writes)) throw new TypeError("reconcile must return a Writes, and cannot be async");
  return encode(writes);
}

/**
 * Runs as the module is built. Each evaluation starts from the same memory, and would otherwise repeat what the engine
 * does on first use, such as making its built-in classes and compiling regular expressions.
 */
function warmUp() {
  const container = { name: "app", image: "example.com/app:1", tty: true, resources: { limits: { cpu: "100m" } } };
  const text = encode({ apiVersion: "v1", kind: "Pod", metadata: { labels: {} }, spec: { containers: [container] } });
  const review = new Review(/** @type {any} */ ({ json: () => text }));
  review.pod().metadata.get("labels", "example.com/owner").string();
  for (const field of review.pod().containers()) {
    encode([field.entries(), field.get("image").image(), field.get("resources", "limits", "cpu").quantity()]);
  }
  // This leaves room in the heap, since an instance whose memory grows is discarded.
  /** @type {any} */ (new ArrayBuffer(4 << 20)).transfer?.(0);
}

/** The component's exports for a policy. @param {import("./index.js").Policy<any>} policy */
export function guest(policy) {
  const { name, version, description, kinds, operations, subresources, capabilities } = policy;
  const { rules = {}, settings: properties = {} } = policy;
  const hooks = /** @type {const} */ (["mutate", "validate", "check", "reconcile"]).filter((hook) => policy[hook]);
  const unknown = Object.keys(policy).find((key) => !KEYS.includes(key));
  if (unknown) throw new TypeError(`a policy has no key ${unknown}, only ${KEYS.join(", ")}`);
  if (hooks.length === 0) throw new TypeError("a policy needs mutate, validate, check or reconcile");
  warmUp();
  const required = Object.keys(properties).filter((key) => !("default" in properties[key]));
  const settings = Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, schema.default]));

  /** @param {"mutate" | "validate"} hook */
  const run = (hook) => (/** @type {import("./reader.js").Host} */ host) =>
    attempt(() => policy[hook]?.(settings, new Review(host)));

  /** @param {import("./reader.js").Host} host */
  const check = (host) =>
    attempt(() => void host.answer(encodeAnswer(policy.check?.(settings, new WorkloadReview(host)))));

  /** @param {import("./reader.js").Host} host */
  const reconcile = (host) =>
    attempt(() => void host.answer(encodeWrites(policy.reconcile?.(settings, new Review(host)))));

  const describe = () =>
    JSON.stringify({
      name, version, description, kinds, operations, subresources, capabilities, hooks,
      rules: Object.entries(rules).map(([id, description]) => ({ id, description })),
      settings: { type: "object", properties, required, additionalProperties: false },
    });
  /** @param {{settings(): string, narrow(json: string): void}} setup */
  const configure = (setup) => {
    Object.assign(settings, JSON.parse(setup.settings()));
    attempt(() => policy.checkSettings?.(settings));
    const { hooksInUse } = policy;
    if (hooksInUse) attempt(() => void setup.narrow(encode({ hooks: [...hooksInUse(settings)] })));
  };

  return {
    describe: { describe },
    configure: { configure },
    mutate: { mutate: run("mutate") },
    validate: { validate: run("validate") },
    check: { check },
    reconcile: { reconcile },
  };
}
