// Does what the Pod's name asks for, and writes what it saw into an annotation.

import { ImagePrefix, Quantity } from "./.stile/sdk/js/index.js";
import adds from "./adds.js";

export function mutate(settings, review) {
  const { metadata, spec } = review.pod();
  if (metadata.get("name").string() === "adds") adds.mutate(settings, review);
  if (metadata.get("name").string() !== "sdk") return;
  const containers = spec.get("containers");
  const [first] = containers.items();
  const [image, cpu] = [first.get("image").image(), first.get("resources", "limits", "cpu").quantity()];
  review.log("said through the SDK");
  review.remove(first.get("tty"));
  review.remove(first.get("stdin"));
  review.insert(containers, 0, { name: "before", image });
  review.append(containers, { name: "after", image });
  const saw = `${cpu.plus(Quantity.parse("0.2"))} ${ImagePrefix.parse("nginx").matches(image) ? "official" : ""}`;
  review.set(metadata.get("annotations", "saw"), saw);
}
