"""The cases that all SDKs share. A null result stands for an error."""

import json
import unittest
from pathlib import Path

from stile_policy import Image, ImagePrefix, PolicyError, Quantity

CASES = json.loads((Path(__file__).parents[2] / "value-cases.json").read_text())


def parsed(kind, text):
    try:
        return kind.parse(text)
    except PolicyError:
        return None


class ValuesTest(unittest.TestCase):
    def test_quantities(self):
        for text, canonical in CASES["quantities"]:
            quantity = parsed(Quantity, text)
            self.assertEqual(quantity and str(quantity), canonical, text)

    def test_arithmetic(self):
        for left, right, total, product in CASES["arithmetic"]:
            a, b = Quantity.parse(left), Quantity.parse(right)
            self.assertEqual([str(a + b), str(a * b)], [total, product])

    def test_quantities_compare_by_value(self):
        self.assertEqual(Quantity.parse("1Ki"), Quantity.parse(1024))
        self.assertLess(Quantity.parse("900m"), Quantity.parse("1"))

    def test_images(self):
        for text, canonical, latest in CASES["images"]:
            image = parsed(Image, text)
            self.assertEqual([image and str(image), image and image.is_latest()], [canonical, latest], text)

    def test_prefixes(self):
        for text, image, matches in CASES["prefixes"]:
            prefix = parsed(ImagePrefix, text)
            self.assertEqual(prefix and prefix.matches(Image.parse(image)), matches, text)
