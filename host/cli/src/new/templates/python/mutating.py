from dataclasses import dataclass
from typing import Annotated

from stile_policy import Policy, Review


@dataclass
class Settings:
    label: Annotated[str, "The label that every Pod needs."] = "owner"


def mutate(settings: Settings, review: Review) -> None:
    label = review.pod().metadata.get("labels", settings.label)
    if label.string() is None:
        review.set(label, "unknown")


policy = Policy(
    name="{{name}}",
    version="0.1.0",
    description="Gives every Pod a label",
    settings=Settings,
    kinds=["Pod"],
    mutate=mutate,
)
