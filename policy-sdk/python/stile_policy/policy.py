"""What a policy says about itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .check import Answer, WorkloadReview
from .review import Review
from .settings import schema
from .writes import Writes

S = TypeVar("S")


@dataclass(frozen=True, kw_only=True)
class Policy(Generic[S]):
    """Assign one to `policy` in policy.py."""

    name: str
    version: str
    settings: type[S]
    description: str = ""
    rules: dict[str, str] = field(default_factory=dict)
    kinds: list[str] | None = None
    operations: list[str] | None = None
    subresources: list[str] | None = None
    capabilities: list[str] | None = None
    mutate: Callable[[S, Review], None] | None = None
    validate: Callable[[S, Review], None] | None = None
    check: Callable[[S, WorkloadReview], Answer] | None = None
    reconcile: Callable[[S, Review], Writes] | None = None
    hooks_in_use: Callable[[S], list[str]] | None = None
    """Which of the hooks these settings have a use for. No other is called."""

    def __post_init__(self) -> None:
        if not (self.mutate or self.validate or self.check or self.reconcile):
            raise TypeError("a policy needs mutate=, validate=, check= or reconcile=")

    def describe(self) -> dict[str, Any]:
        keys = ("name", "version", "description", "kinds", "operations", "subresources", "capabilities")
        return {
            **{key: getattr(self, key) for key in keys if getattr(self, key) is not None},
            "hooks": [hook for hook in ("mutate", "validate", "check", "reconcile") if getattr(self, hook)],
            "rules": [{"id": rule, "description": text} for rule, text in self.rules.items()],
            "settings": schema(self.settings),
        }
