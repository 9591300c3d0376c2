/** @type {import("./.stile/sdk/js/index.js").Policy<{label: string}>} */
export default {
  name: "{{name}}",
  version: "0.1.0",
  description: "Gives every Pod a label",
  settings: {
    label: { type: "string", default: "owner", description: "The label that every Pod needs." },
  },
  kinds: ["Pod"],

  mutate(settings, review) {
    const label = review.pod().metadata.get("labels", settings.label);
    if (label.string() === undefined) {
      review.set(label, "unknown");
    }
  },
};
