from tests.client.wire import pauses, wire

__all__ = ["pauses", "wire"]
