/** @type {import("./.stile/sdk/js/index.js").Policy<{label: string}>} */
export default {
  name: "{{name}}",
  version: "0.1.0",
  description: "Requires a label on every Pod",
  settings: {
    label: { type: "string", default: "owner", description: "The label that every Pod needs." },
  },
  kinds: ["Pod"],
  rules: { label: "A Pod has the label" },

  validate(settings, review) {
    const label = review.pod().metadata.get("labels", settings.label);
    if (label.string() === undefined) {
      review.violation("label", label, `add the label ${settings.label}`);
    }
  },
};
