"""The `check` hook: a Kueue Workload that has its quota, and the answer to it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from math import ceil
from typing import Any, ClassVar

from .field import Field, Pod
from .review import Reader


@dataclass(frozen=True)
class Refusal:
    """A rule for which the ordinary policies would deny a Pod."""

    policy: str
    rule: str
    path: str | None
    message: str


@dataclass(frozen=True)
class PodSet:
    name: str
    count: int
    """How many Pods were admitted."""
    pod: Pod
    """The template, with the node labels and tolerations of its flavors."""
    refusals: list[Refusal]
    """Empty without the capability `podPolicies`, and once the job has started."""


class WorkloadReview(Reader):
    """One Workload, which is `object`, before one AdmissionCheck."""

    @property
    def pod_sets(self) -> list[PodSet]:
        def read(pod_set: Field) -> PodSet:
            template, refusals = pod_set.get("template"), pod_set.get("refusals").items()
            pod = Pod(template.get("metadata"), template.get("spec"))
            keys = ("policy", "rule", "path", "message")
            found = [Refusal(*(refusal.get(key).value for key in keys)) for refusal in refusals]
            return PodSet(pod_set.value["name"], pod_set.value["count"], pod, found)

        return [read(pod_set) for pod_set in self._field("/podSets").items()]

    @property
    def cluster_queue(self) -> Field:
        return self._field("/clusterQueue")

    @property
    def local_queue(self) -> Field:
        return self._field("/localQueue")

    @property
    def flavors(self) -> dict[str, Field]:
        """The assigned ResourceFlavors, by name."""
        return dict(self._field("/flavors").entries())

    @property
    def objects(self) -> list[Field]:
        """Those that exist of the objects that the check asked for, with their status."""
        return self._field("/objects").items()

    @property
    def now(self) -> datetime:
        """In UTC. Unlike the clock, a test can set it."""
        return datetime.fromisoformat(self.request("/now").replace("Z", "+00:00"))

    @property
    def attempt(self) -> int:
        """1, and one more for each retry."""
        return int(self.request("/attempt"))

    @property
    def is_ready(self) -> bool:
        """Whether the check has said ready already."""
        return bool(self.request("/state") == "ready")

    @property
    def is_admitted(self) -> bool:
        """Whether the job has been let start."""
        return bool(self.request("/admitted"))

    @property
    def check_name(self) -> str:
        """The name of the AdmissionCheck."""
        return str(self.request("/check"))

    @property
    def siblings(self) -> list[str]:
        """The names of all AdmissionChecks with the same WorkloadCheck, this one included."""
        return list(self.request("/siblings"))

    def _field(self, pointer: str) -> Field:
        return Field(pointer, self.request(pointer))


@dataclass(frozen=True)
class PodSetUpdate:
    """What Kueue adds to the template of the pod set `name` when it starts the job."""

    name: str
    _: KW_ONLY
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[Any] = ()

    def to_json(self) -> dict[str, Any]:
        maps = {"labels": self.labels, "annotations": self.annotations, "nodeSelector": self.node_selector}
        return {"name": self.name, "tolerations": list(self.tolerations), **{key: dict(maps[key]) for key in maps}}


@dataclass(frozen=True)
class Answer:
    """What `check` returns: `Ready`, `Pending`, `Retry` or `Rejected`."""

    state: ClassVar[str]

    message: str = ""
    """For the person whose job it is."""
    _: KW_ONLY
    after: timedelta | None = None
    """For `Retry`, how long Kueue holds the Workload back; otherwise, when to be asked again."""
    objects: Sequence[Any] | None = None
    """All that are to exist for the Workload; None leaves them as they are. Needs the capability `create`."""

    def to_json(self) -> dict[str, Any]:
        answer: dict[str, Any] = {"state": self.state, "message": self.message}
        if self.after is not None:
            answer["afterSeconds"] = max(0, ceil(self.after.total_seconds()))
        if self.objects is not None:
            answer["objects"] = list(self.objects)
        return answer


@dataclass(frozen=True, kw_only=True)
class Ready(Answer):
    """The job may start."""

    state = "ready"
    updates: Sequence[PodSetUpdate] = ()

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"podSetUpdates": [update.to_json() for update in self.updates]}


class Pending(Answer):
    """Not yet. The Workload keeps its quota."""

    state = "pending"


class Retry(Answer):
    """The Workload gives up its quota, and goes back to its queue."""

    state = "retry"


class Rejected(Answer):
    """The Workload is deactivated."""

    state = "rejected"
