"""The SDK's one exception."""


class PolicyError(Exception):
    """The policy cannot decide, so its `onError` does."""
