"""The SDK's one exception."""


class PolicyError(Exception):
    """The policy cannot decide, so its `onError` does."""


class ImageRefused(PolicyError):
    """An image is not signed as asked, or its registry does not have it. The message says why."""
