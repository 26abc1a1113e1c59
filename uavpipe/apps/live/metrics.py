"""The Prometheus metrics of a watch."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"uavpipe_{name}", meaning, ["feed", *labels], registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"uavpipe_{name}", meaning, labels, registry=registry)

        self.up = gauge("feed_up", "1 while pictures arrive", "feed")
        self.connections = counter("connections", "Connections that gave pictures")
        self.frames = counter("frames", "Frames on which the camera was followed")
        self.tiles = counter("tiles", "Tiles run through a model", "model")
        self.findings = counter("findings", "Findings announced", "class")
        self.missed_s = counter("missed_seconds", "Time that was not looked at in full", "reason")
        self.delay_s = gauge(
            "look_delay_seconds", "The age of the last frame looked at, when its look was done", "feed"
        )
        self.webhook_waiting = gauge("webhook_waiting_events", "Events that the webhook has not taken yet")
        self.webhook_set_aside = gauge("webhook_set_aside_events", "Events that the webhook keeps refusing")
        self.announce_s = Histogram(
            "uavpipe_announce_seconds",
            "From a finding's confirming frame to its event",
            ["feed"],
            buckets=(0.25, 0.5, 1, 2, 4, 8, 16),
            registry=registry,
        )
