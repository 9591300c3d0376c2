from dataclasses import dataclass
from typing import Annotated

from stile_policy import Answer, PodSetUpdate, Policy, Ready, Rejected, WorkloadReview


@dataclass
class Settings:
    label: Annotated[str, "The label that every Workload needs."] = "owner"


def check(settings: Settings, review: WorkloadReview) -> Answer:
    value = review.object.get("metadata", "labels", settings.label).string()
    if value is None:
        return Rejected(f"add the label {settings.label}")
    return Ready(updates=[PodSetUpdate(pod_set.name, labels={settings.label: value}) for pod_set in review.pod_sets])


policy = Policy(
    name="{{name}}",
    version="0.1.0",
    description="Requires a label on every Workload, and hands it on to the Pods",
    settings=Settings,
    check=check,
)
