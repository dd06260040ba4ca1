"""Picks the decoder for a source."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sigcapture.errors import ConfigurationError
from sigcapture.protocols.events import EventDecoder, is_pen
from sigcapture.protocols.reports import ReportDecoder, identify
from sigcapture.protocols.serial import SerialDecoder
from sigcapture.protocols.sources import AnySource, EvdevSource, SerialSource

AnyDecoder = SerialDecoder | ReportDecoder | EventDecoder


def decoder_for(
    source: AnySource, seen: Sequence[Any] = (), rate: float | None = None
) -> AnyDecoder | None:
    """None if the source has no pen. `seen` and `rate` are a recording's first inputs and their
    pace, which fill in what its header does not say."""
    if isinstance(source, SerialSource):
        if source.profile is None:
            raise ConfigurationError(
                "these are the bytes of an unknown serial pad: name a profile with --profile"
            )
        if not (source.profile.max_x and source.profile.max_y):
            raise ConfigurationError(
                f"profile {source.profile.id} takes its ranges from the pad's answer, which this"
                " recording lacks: give `max_x` and `max_y` in a copy of the profile"
            )
        return SerialDecoder(source.profile)
    if isinstance(source, EvdevSource):
        return EventDecoder(source, rate) if is_pen(source.axes, source.keys) else None
    tablet = identify(source, [report for reports in seen for report in reports])
    if rate and not (source.transport or tablet.family.steady):
        tablet = tablet._replace(family=replace(tablet.family, rate=rate))
    return ReportDecoder(source, tablet) if tablet.layouts else None
