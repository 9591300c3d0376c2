"""Write Stile admission policies in Python."""

from .policy import Policy
from .review import Field, Pod, PolicyError, Review

__all__ = ["Field", "Pod", "Policy", "PolicyError", "Review"]
