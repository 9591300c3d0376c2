// The answer of the `reconcile` hook.

/** @typedef {import("./field.js").Field} Field */

/** @param {Field} stored */
function target(stored) {
  const own = ["apiVersion", "kind"].map((key) => [key, stored.get(key).string()]);
  const keys = ["namespace", "name", "uid", "resourceVersion"];
  return Object.fromEntries([...own, ...keys.map((key) => [key, stored.get("metadata", key).string()])]);
}

/** What is to be written to the cluster for one trigger. Each kind needs the capability `write`. */
export class Writes {
  /** @type {{objects: object[], edits: object[], deletions: object[], [key: string]: unknown}} */
  #answer = { objects: [], edits: [], deletions: [] };

  /**
   * Names an object that is to exist. The host deletes one that it made and that is no longer named.
   * With `sync: false` it is made if it is missing, and never changed or deleted. An object of this name that Stile
   * did not make is taken over if it has all the labels in `adopt`.
   * @param {object} object @param {{sync?: boolean, adopt?: Record<string, string>}} [options]
   */
  apply(object, options) {
    this.#answer.objects.push({ ...options, object });
  }

  /**
   * Changes the trigger, or an object that was looked up, by a JSON Patch.
   * @param {Field} stored @param {object[]} patch
   */
  patch(stored, patch) {
    this.#answer.edits.push({ target: target(stored), patch });
  }

  /** @param {Field} stored @param {"Background" | "Foreground" | "Orphan"} [propagationPolicy] */
  delete(stored, propagationPolicy) {
    this.#answer.deletions.push({ target: target(stored), propagationPolicy });
  }

  /** Has the host leave the objects that it made for this trigger before, even those that are not named now. */
  keepOthers() {
    this.#answer.keepOthers = true;
  }

  /** As `keepOthers`, for a reason that the policy's status is to show. @param {string} reason */
  incomplete(reason) {
    this.#answer.incomplete = reason;
  }

  /** @param {number} seconds */
  askAgainAfter(seconds) {
    this.#answer.afterSeconds = Math.max(0, Math.ceil(seconds));
  }

  toJSON() {
    return this.#answer;
  }
}
