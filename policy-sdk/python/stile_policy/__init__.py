"""Write Stile admission policies in Python."""

from .error import ImageRefused, PolicyError
from .field import Field, Pod
from .image import Image, ImagePrefix
from .policy import Policy
from .quantity import Quantity
from .review import Review

__all__ = ["Field", "Image", "ImagePrefix", "ImageRefused", "Pod", "Policy", "PolicyError", "Quantity", "Review"]
