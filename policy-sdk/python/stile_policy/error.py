"""The SDK's one exception."""


class PolicyError(Exception):
    """The policy cannot decide, so its `onError` does."""


class ImageRefused(PolicyError):
    """None of the signers has signed an image. The message says why."""
