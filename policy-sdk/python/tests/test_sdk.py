import unittest
from dataclasses import dataclass, field
from typing import Annotated

from stile_policy import Field, Pod, PolicyError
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
