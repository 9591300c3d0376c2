// The `check` hook: a Kueue Workload that has its quota, and the answer to it.

import { Field, podAt } from "./field.js";
import { Reader } from "./reader.js";

/**
 * What `check` returns.
 * @typedef {object} Answer
 * @property {"ready" | "pending" | "retry" | "rejected"} state
 * @property {string} [message] For the person whose job it is.
 * @property {number} [afterSeconds] For retry, how long Kueue holds the Workload back; otherwise, when to be asked again.
 * @property {PodSetUpdate[]} [podSetUpdates] For ready.
 * @property {object[]} [objects] All that are to exist for the Workload; if absent, they stay as they are.
 *   Needs the capability `create`.
 */

/**
 * What Kueue adds to the template of the pod set `name` when it starts the job.
 * @typedef {object} PodSetUpdate
 * @property {string} name
 * @property {Record<string, string>} [labels]
 * @property {Record<string, string>} [annotations]
 * @property {Record<string, string>} [nodeSelector]
 * @property {object[]} [tolerations]
 */

/**
 * @typedef {object} PodSet
 * @property {string} name
 * @property {number} count How many Pods were admitted.
 * @property {ReturnType<typeof podAt>} pod The template, with the node labels and tolerations of its flavors.
 * @property {{policy: string, rule: string, path: string | null, message: string}[]} refusals Why the ordinary policies
 *   would deny its Pods. Empty without the capability `podPolicies`, and once the job has started.
 */

/** One Workload, which is `object`, before one AdmissionCheck. */
export class WorkloadReview extends Reader {
  /** @returns {PodSet[]} */
  get podSets() {
    return this.#field("/podSets").items().map((podSet) => {
      const { name, count, refusals = [] } = podSet.value;
      return { name, count, refusals, pod: podAt(podSet.get("template")) };
    });
  }

  get clusterQueue() {
    return this.#field("/clusterQueue");
  }

  get localQueue() {
    return this.#field("/localQueue");
  }

  /** The assigned ResourceFlavors, by name. */
  get flavors() {
    return new Map(this.#field("/flavors").entries());
  }

  /** Those that exist of the objects that the check asked for, with their status. */
  get objects() {
    return this.#field("/objects").items();
  }

  /** Unlike the clock, a test can set it. */
  get now() {
    return new Date(this.request("/now"));
  }

  /** 1, and one more for each retry. @returns {number} */
  get attempt() {
    return this.request("/attempt");
  }

  /** Whether the check has said ready already. */
  get isReady() {
    return this.request("/state") === "ready";
  }

  /** Whether the job has been let start. */
  get isAdmitted() {
    return this.request("/admitted") === true;
  }

  /** The name of the AdmissionCheck. @returns {string} */
  get checkName() {
    return this.request("/check");
  }

  /** The names of all AdmissionChecks with the same WorkloadCheck, this one included. @returns {string[]} */
  get siblings() {
    return this.request("/siblings");
  }

  /** @param {string} pointer */
  #field(pointer) {
    return new Field(pointer, this.request(pointer));
  }
}
