"""Builds HID report descriptors (Device Class Definition for HID 1.11, section 6.2.2)."""

INPUT, OUTPUT, FEATURE = 0x80, 0x90, 0xB0
DESKTOP, BUTTONS, DIGITIZER, VENDOR = 0x01, 0x09, 0x0D, 0xFF00
POINTER, MOUSE, X, Y = 0x01, 0x02, 0x30, 0x31
TABLET, PEN, STYLUS = 0x01, 0x02, 0x20
PRESSURE, IN_RANGE, INVERT, TIP, BARREL, ERASER = 0x30, 0x32, 0x3C, 0x42, 0x44, 0x45
CENTIMETRES, CUBIC_INCHES = 0x11, 0x33

_PAGE, _USAGE, _COLLECTION, _END, _REPORT_ID = 0x04, 0x08, 0xA0, 0xC0, 0x84
_LOGICAL_MIN, _LOGICAL_MAX, _PHYSICAL_MIN, _PHYSICAL_MAX = 0x14, 0x24, 0x34, 0x44
_EXPONENT, _UNIT, _SIZE, _COUNT, _PUSH, _POP = 0x54, 0x64, 0x74, 0x94, 0xA4, 0xB4
_CONSTANT, _VARIABLE, _RELATIVE = 1, 2, 4
_THOUSANDTHS = 0x0D


def _item(tag: int, value: int, *, signed: bool = False) -> bytes:
    bits = value.bit_length() + signed
    size, code = (1, 1) if bits <= 8 else (2, 2) if bits <= 16 else (4, 3)
    return bytes([tag | code]) + value.to_bytes(size, "little", signed=signed)


def _collection(kind: int, usage: int, parts: tuple[bytes, ...]) -> bytes:
    return _item(_USAGE, usage) + _item(_COLLECTION, kind) + b"".join(parts) + bytes([_END])


def _range(low: int, high: int) -> bytes:
    return _item(_LOGICAL_MIN, low, signed=True) + _item(_LOGICAL_MAX, high, signed=True)


def _fields(usages: tuple[int, ...], bits: int, kind: int = INPUT, flags: int = _VARIABLE) -> bytes:
    named = b"".join(_item(_USAGE, usage) for usage in usages)
    return named + _item(_SIZE, bits) + _item(_COUNT, len(usages)) + _item(kind, flags)


def page(number: int) -> bytes:
    return _item(_PAGE, number)


def application(usage_page: int, usage: int, *parts: bytes) -> bytes:
    return page(usage_page) + _collection(1, usage, parts)


def physical(usage: int, *parts: bytes) -> bytes:
    return _collection(0, usage, parts)


def report(number: int) -> bytes:
    return _item(_REPORT_ID, number)


def switches(*usages: int) -> bytes:
    return _range(0, 1) + _fields(usages, 1)


def value(usage: int, bits: int, maximum: int, kind: int = INPUT) -> bytes:
    return _range(0, maximum) + _fields((usage,), bits, kind)


def axis(usage: int, bits: int, maximum: int, thousandths: int, unit: int = CENTIMETRES) -> bytes:
    size = _item(_PHYSICAL_MIN, 0) + _item(_PHYSICAL_MAX, thousandths, signed=True)
    scale = _item(_UNIT, unit) + _item(_EXPONENT, _THOUSANDTHS)
    return bytes([_PUSH]) + size + scale + value(usage, bits, maximum) + bytes([_POP])


def padding(bits: int) -> bytes:
    return _item(_SIZE, 1) + _item(_COUNT, bits) + _item(INPUT, _CONSTANT)


def opaque(number: int, length: int, kind: int = INPUT) -> bytes:
    """A report of `length` bytes, its id included, that the descriptor does not explain."""
    layout = _item(_SIZE, 8) + _item(_COUNT, length - bool(number)) + _item(kind, _VARIABLE)
    return (report(number) if number else b"") + _range(0, 255) + _item(_USAGE, 0) + layout


def mouse(number: int) -> bytes:
    """A relative mouse: the id, then a byte each for buttons, x and y, and one unused."""
    buttons = page(BUTTONS) + switches(1, 2, 3) + padding(5)
    moves = page(DESKTOP) + _range(-127, 127) + _fields((X, Y), 8, flags=_VARIABLE | _RELATIVE)
    return application(
        DESKTOP, MOUSE, report(number), physical(POINTER, buttons, moves, padding(8))
    )
