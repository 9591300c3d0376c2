// Does what the Pod's name asks for, and writes what it saw into an annotation.

import { ImagePrefix, ImageRefused, Quantity } from "./.stile/sdk/js/index.js";
import adds from "./adds.js";

const actions = {
  sdk(review) {
    const containers = review.pod().spec.get("containers");
    const [first] = containers.items();
    const [image, cpu] = [first.get("image").image(), first.get("resources", "limits", "cpu").quantity()];
    review.log("said through the SDK");
    review.remove(first.get("tty"));
    review.remove(first.get("stdin"));
    review.insert(containers, 0, { name: "before", image });
    review.append(containers, { name: "after", image });
    return `${cpu.plus(Quantity.parse("0.2"))} ${ImagePrefix.parse("nginx").matches(image) ? "official" : ""}`;
  },

  lookup(review) {
    const [labels, having] = [{ matchLabels: { tier: "gold" } }, { path: "/data/*", value: "yes" }];
    const found = review.lookup("ConfigMap", { namespace: "shop", labels, having, fields: ["/metadata"] });
    return found.map((one) => `${one.get("metadata", "name").string()}:${one.entries().length}`).join(" ");
  },

  verify(review) {
    const { metadata, containers } = review.pod();
    const key = metadata.get("annotations", "key").string();
    try {
      return review.verifyImage(containers()[0].get("image").image(), { keys: [key] });
    } catch (error) {
      if (!(error instanceof ImageRefused)) throw error;
      return `refused: ${error.message}`;
    }
  },
};

export function mutate(settings, review) {
  const { metadata } = review.pod();
  const name = metadata.get("name").string();
  if (name === "adds") adds.mutate(settings, review);
  if (name in actions) review.set(metadata.get("annotations", "saw"), actions[name](review));
}
