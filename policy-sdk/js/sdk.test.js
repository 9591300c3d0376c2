import assert from "node:assert/strict";
import test from "node:test";

import { guest } from "./guest.js";
import { Field } from "./index.js";

test("fields know their path, and inherit nothing", () => {
  const field = new Field("", {}).get("a/b", "constructor");
  assert.deepEqual([field.path, field.value], ["/a~1b/constructor", undefined]);
});

test("a wrong type or a rounded number is an error", () => {
  assert.throws(() => new Field("/a", []).get("b"), /\/a must be a map/);
  assert.throws(() => new Field("/a", 2 ** 60).integer(), /\/a must be an integer/);
});

test("a hook that returns something never allows", () => {
  for (const validate of [() => false, async () => {}]) {
    assert.throws(() => guest({ name: "a", version: "1", validate }).validate.validate({}), /must return nothing/);
  }
});
