"""Write Stile admission policies in Python."""

from .check import Answer, Pending, PodSet, PodSetUpdate, Ready, Refusal, Rejected, Retry, WorkloadReview
from .error import ImageRefused, PolicyError
from .field import Field, Pod
from .image import Image, ImagePrefix
from .policy import Policy
from .quantity import Quantity
from .review import Review
from .writes import Writes

__all__ = [
    "Answer",
    "Field",
    "Image",
    "ImagePrefix",
    "ImageRefused",
    "Pending",
    "Pod",
    "PodSet",
    "PodSetUpdate",
    "Policy",
    "PolicyError",
    "Quantity",
    "Ready",
    "Refusal",
    "Rejected",
    "Retry",
    "Review",
    "WorkloadReview",
    "Writes",
]
