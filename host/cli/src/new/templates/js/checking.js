/** @type {import("./.stile/sdk/js/index.js").Policy<{label: string}>} */
export default {
  name: "{{name}}",
  version: "0.1.0",
  description: "Requires a label on every Workload, and hands it on to the Pods",
  settings: {
    label: { type: "string", default: "owner", description: "The label that every Workload needs." },
  },

  check({ label }, review) {
    const value = review.object.get("metadata", "labels", label).string();
    if (value === undefined) {
      return { state: "rejected", message: `add the label ${label}` };
    }
    return { state: "ready", podSetUpdates: review.podSets.map(({ name }) => ({ name, labels: { [label]: value } })) };
  },
};
