from dataclasses import dataclass
from typing import Annotated

from stile_policy import Policy, Review


@dataclass
class Settings:
    label: Annotated[str, "The label that every Pod needs."] = "owner"


def validate(settings: Settings, review: Review) -> None:
    label = review.pod().metadata.get("labels", settings.label)
    if label.string() is None:
        review.violation("label", label, f"add the label {settings.label}")


policy = Policy(
    name="{{name}}",
    version="0.1.0",
    description="Requires a label on every Pod",
    settings=Settings,
    kinds=["Pod"],
    rules={"label": "A Pod has the label"},
    validate=validate,
)
