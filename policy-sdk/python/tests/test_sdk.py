import unittest
from dataclasses import dataclass, field
from typing import Annotated, Literal

from stile_policy import Field, Pod, PolicyError, Quantity
from stile_policy.settings import load, schema


@dataclass
class Limit:
    most: Annotated[int, "The most."]


@dataclass
class Settings:
    limits: list[Limit] = field(default_factory=list)


class SdkTest(unittest.TestCase):
    def test_fields_know_their_path(self):
        self.assertEqual(Field("", {}).get("a/b", "~c"), Field("/a~1b/~0c", None))

    def test_a_wrong_type_is_an_error(self):
        with self.assertRaisesRegex(PolicyError, "/a must be an integer"):
            Field("", {"a": True}).get("a").integer()

    def test_a_pod_lists_every_container(self):
        pod = Pod(Field("/metadata", None), Field("/spec", {"initContainers": [{}], "ephemeralContainers": [{}]}))
        self.assertEqual([c.path for c in pod.containers()], ["/spec/initContainers/0", "/spec/ephemeralContainers/0"])

    def test_settings_nest(self):
        limit = schema(Settings)["properties"]["limits"]["items"]
        self.assertEqual(limit["properties"], {"most": {"type": "integer", "description": "The most."}})
        self.assertEqual(limit["required"], ["most"])
        self.assertEqual(load(Settings, {"limits": [{"most": 2}]}), Settings([Limit(2)]))

    def test_settings_may_be_optional(self):
        @dataclass
        class Optional:
            limit: Annotated[Limit | None, "A limit."] = None
            level: Literal["low", "high"] | None = "low"
            most: dict[str, Quantity | None] = field(default_factory=lambda: {"cpu": Quantity.parse("0.5")})
            derived: bytes = field(init=False, default=b"")

        limit, level, most = schema(Optional)["properties"].values()
        self.assertEqual([limit["type"], limit["description"]], [["object", "null"], "A limit."])
        self.assertEqual(level, {"enum": ["low", "high", None], "default": "low"})
        self.assertEqual(most["additionalProperties"]["type"], ["string", "number", "null"])
        self.assertEqual(most["default"], {"cpu": "500m"})
        loaded = load(Optional, {"limit": {"most": 2}, "level": None, "most": {"cpu": 2, "memory": None}})
        self.assertEqual(loaded, Optional(Limit(2), None, {"cpu": Quantity.parse("2"), "memory": None}))

    def test_a_setting_that_json_cannot_hold_is_refused(self):
        for kind in (set[str], dict[int, str], int | str, list):
            with self.assertRaisesRegex(TypeError, "a setting cannot be"):
                schema(kind)

    def test_a_field_is_neither_true_nor_false(self):
        with self.assertRaisesRegex(PolicyError, "is_set"):
            bool(Field("/tty", False))

    def test_a_malformed_value_names_its_place(self):
        with self.assertRaisesRegex(PolicyError, '/cpu: "1K" is not a quantity'):
            Field("/cpu", "1K").quantity()

    def test_a_workload_gives_its_template(self):
        pod = Pod.of(Field("", {"spec": {"template": {"spec": {"containers": []}}}}))
        self.assertEqual(pod.metadata.path, "/spec/template/metadata")
