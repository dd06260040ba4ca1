"""The UC-Logic family: what its probe strings mean, and which of its claims to believe."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sigcapture.protocols.digitizer import PenReport, pen_reports
from sigcapture.protocols.families import Family, families, known_models
from sigcapture.protocols.layout import Area, Layout, Packet, condition, field
from sigcapture.protocols.sources import HidSource

VENDORS = ("5543", "256c", "28bd", "2179")
PROBE_LENGTHS = {100: 12, 200: 32}
FIRMWARE_NAME = 201
TIP = "1:0=1"
_NOT_FRAME_BUTTONS = "1:7-5!=7"
DEFAULT_REPORTS = frozenset({7, 9, 10})
DISPLAY_NAME = re.compile(r"kamvas|artist|innovator|display|monitor|(?<![a-z])(GT|GS|PD)-?\d", re.I)
_ONLY_VERSION_1 = "HUION_T153_160607".encode("utf-16-le")
_NARROWEST_MM = 50
_USUAL_PER_MM = 200
_STRETCHED = (2048, 32767)
"""In their default mode, most models stretch both axes to one of these."""


def has_only_version_1(strings: dict[int, bytes]) -> bool:
    """One firmware answers string 200, but does not send version 2 reports properly."""
    return _ONLY_VERSION_1 in strings.get(FIRMWARE_NAME, b"")


def probed_area(index: int, strings: dict[int, bytes]) -> Area | None:
    """What string descriptor 100 or 200 says, unless it is text or junk."""
    answer = strings.get(index, b"")
    width = 2 if index == 100 else 3
    if len(answer) < (12 if index == 100 else 18) or answer[1] != 3:
        return None
    if re.fullmatch(rb"(?:[ -~\0]\0)+", answer[2:]):
        return None
    if index == 200 and has_only_version_1(strings):
        return None
    spans = ((2, width), (2 + width, width), (8, 2), (10, 2))
    max_x, max_y, max_z, dpi = (int.from_bytes(answer[at : at + n], "little") for at, n in spans)
    area = Area.of(max_x, max_y, max_z, dpi / 25.4) if dpi else None
    return area if area and area.credible else None


def family_of(source: HidSource) -> Family:
    """Huion's newer ids are not listed one by one: all of them are probed alike."""
    if source.usb_id in known_models():
        return known_models()[source.usb_id][0]
    return families()["uclogic-v2" if source.usb_id.startswith("256c") else "uclogic"]


def _described(source: HidSource) -> list[PenReport]:
    return [pen for each in source.descriptors for pen in pen_reports(each, has_eraser=False)]


def _surface(source: HidSource, described: Sequence[PenReport]) -> Area | None:
    """The best word on the tablet's size. Many descriptors claim a small square."""
    listed = known_models().get(source.usb_id)
    claims = [probed_area(200, source.strings), probed_area(100, source.strings)]
    claims += [pen.area for pen in described] + [listed and listed[1].area()]
    for area in claims:
        if area and area.scale_known and _NARROWEST_MM < area.width != area.height:
            return area
    return None


def _sized(area: Area, surface: Area | None) -> Area:
    if surface is None:
        return area.guessed()
    return replace(area, width=surface.width, height=surface.height, scale_known=True)


def switched_layout(source: HidSource) -> tuple[str, Layout] | None:
    """The family and report that the tablet has been switched to by probing."""
    own = family_of(source)
    for index, family in ((200, "uclogic-v2"), (100, "ugee-v2" if own.wake else "uclogic-v1")):
        if area := probed_area(index, source.strings):
            return family, (families()[family].packets[0], area)
    return None


def layouts(source: HidSource) -> list[Layout]:
    """Every pen report that the tablet may send, with the one to prefer first."""
    described = _described(source)
    surface = _surface(source, described)
    found = [(pen.packet, _sized(pen.area, surface)) for pen in described]
    family, model = known_models().get(source.usb_id, (None, None))
    if switched := switched_layout(source):
        return [switched[1], *found]
    if family and model and (area := model.area()):
        listed = [(packet, area) for packet in family.packets]
        # The kernel has mended the reports that its own descriptor names.
        return found + listed if source.driver == "uclogic" else listed + found
    return found


def _guess(source: HidSource, reports: Sequence[bytes], surface: Area | None) -> Layout | None:
    """The layout of reports that no descriptor covers, from their id, length and contents."""
    kind = reports[0][0], len(reports[0])
    usual = Counter(report[1] & 0xF8 for report in reports).most_common(1)[0][0]
    packet: Packet
    if kind in ((8, 12), (8, 14)):
        packet = families()["uclogic-v2"].packets[0]
        surface = probed_area(200, source.strings) or surface
    elif kind in ((2, 10), (2, 12), (2, 14)) and usual == 0xA0:
        packet = families()["ugee-v2"].packets[0]
    elif kind[0] in DEFAULT_REPORTS and kind[1] in (8, 10):
        packet = replace(families()["uclogic-v1"].packets[0], match=f"0={kind[0]}")
    else:
        return None
    max_x, max_y = (max(map(field(bits, kind[1]), reports)) for bits in (packet.x, packet.y))
    if kind[0] == 10 or (kind[0] == 9 and not usual) or max_x == max_y == _STRETCHED[1]:
        top = _STRETCHED[max(max_x, max_y) > _STRETCHED[0]]
        return packet, _sized(Area.of(top, top, 0, 1), surface)
    unknown = Area.of(max(2 * max_x, 65535), max(2 * max_y, 65535), 0, _USUAL_PER_MM)
    if surface and surface.max_x != surface.max_y:
        return packet, surface
    return packet, replace(unknown, scale_known=False)


def _near(reports: Sequence[bytes]) -> int:
    """The top three bits of the status while the pen is near.

    They differ between models, and between one model's modes. A pen that touches is near, and so is
    the pen in most reports.
    """
    touching = [report for report in reports if report[1] & 1]
    return Counter(report[1] >> 5 for report in touching or reports).most_common(1)[0][0]


def _corrected(source: HidSource, layout: Layout, reports: Sequence[bytes]) -> Layout:
    packet, area = layout
    report_id, length = reports[0][0], len(reports[0])
    if packet.contact == TIP:
        near = _near(reports)
        as_described = condition(packet.in_range, length)(
            bytes([0, near << 5]).ljust(length, b"\0")
        )
        if not as_described and report_id == 7:
            area = probed_area(100, source.strings) or area
        match = f"0={report_id} and {_NOT_FRAME_BUTTONS}"
        packet = replace(packet, match=match, in_range=f"1:7-5={near} or {TIP}")
    # Descriptors understate pressure on several models.
    hardest = max(map(field(packet.pressure, length), reports))
    if packet.pressure and (not area.max_pressure or hardest > area.max_pressure * 9 // 8):
        fitting = (most for most in (1023, 2047, 8191) if hardest <= most + 1)
        area = replace(area, max_pressure=next(fitting, 65535))
    return packet, area


def observed_layouts(source: HidSource, seen: Sequence[bytes]) -> list[Layout]:
    """The layouts for a recording that does not say which mode the tablet was in."""
    described = _described(source)
    surface = _surface(source, described)
    kinds: dict[tuple[int, int], list[bytes]] = defaultdict(list)
    for report in seen:
        if len(report) >= 8 and report[1] < 0xE0:
            kinds[report[0], len(report)].append(report)
    found = []
    for kind, reports in sorted(kinds.items(), key=lambda each: -len(each[1])):
        pen = next((pen for pen in described if (pen.id, pen.packet.length) == kind), None)
        layout = (
            (pen.packet, _sized(pen.area, surface)) if pen else _guess(source, reports, surface)
        )
        if layout:
            found.append(_corrected(source, layout, reports))
    return found
