"""The units of protection work. Angle is a dimension of its own; pu is a plain number."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

from kbrun.kb.diagnostics import InputError, did_you_mean

Dimension = frozenset[tuple[str, int]]

MAX_POWERS = 16  # so that no unit's size, nor a ratio of two, overflows

_POWER = {"voltage": 1, "current": 1}
_IMPEDANCE = {"voltage": 1, "current": -1}
_PREFIXES = {"u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
# Symbol: its size, its dimension, and the prefixes it takes.
_BASE_UNITS: dict[str, tuple[float, dict[str, int], str]] = {
    "pu": (1.0, {}, ""),
    "%": (0.01, {}, ""),
    "s": (1.0, {"time": 1}, "um"),
    "min": (60.0, {"time": 1}, ""),
    "Hz": (1.0, {"time": -1}, "mk"),
    "deg": (1.0, {"angle": 1}, ""),
    "rad": (180 / math.pi, {"angle": 1}, ""),
    "V": (1.0, {"voltage": 1}, "mk"),
    "A": (1.0, {"current": 1}, "mk"),
    "ohm": (1.0, _IMPEDANCE, "mk"),
    "W": (1.0, _POWER, "kMG"),
    "var": (1.0, _POWER, "kMG"),
    "VA": (1.0, _POWER, "kMG"),
    "m": (1.0, {"length": 1}, "k"),
}
SYMBOLS = {
    prefix + symbol: (size * _PREFIXES[prefix], dimension)
    for symbol, (size, dimension, prefixes) in _BASE_UNITS.items()
    for prefix in ("", *prefixes)
}
# No two symbols differ by case alone, so "KV" and "hz" are safe to accept.
_SPELLINGS = {symbol.casefold(): symbol for symbol in SYMBOLS} | {
    spelling.casefold(): symbol
    for symbol, spellings in {
        "pu": "p.u. p.u",
        "s": "sec secs second seconds",
        "us": "µs",
        "deg": "° degree degrees",
        "rad": "radian radians",
        "V": "volt volts В",
        "kV": "кВ",
        "A": "amp amps ampere amperes А",
        "kA": "кА",
        "Hz": "Гц",
        "ohm": "Ω ohms Ом",
    }.items()
    for spelling in spellings.split()
}
_FACTOR = re.compile(r"([*/]?)\s*([^*/^\s]+)(?:\^(-?\d))?\s*")
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")


@dataclass(frozen=True)
class Unit:
    """Symbols and their powers: deg/s is (("deg", 1), ("s", -1))."""

    powers: tuple[tuple[str, int], ...] = ()

    @cached_property
    def size(self) -> float:
        return math.prod(SYMBOLS[symbol][0] ** power for symbol, power in self.powers)

    @cached_property
    def dimension(self) -> Dimension:
        total: Counter[str] = Counter()
        for symbol, power in self.powers:
            total.update({name: n * power for name, n in SYMBOLS[symbol][1].items()})
        return frozenset(item for item in total.items() if item[1])

    def __mul__(self, other: "Unit") -> "Unit":
        total = Counter(dict(self.powers))
        total.update(dict(other.powers))
        if sum(map(abs, total.values())) > MAX_POWERS:
            raise InputError(f"the powers in this unit add up to over the limit of {MAX_POWERS}")
        if total.pop("pu", 0) and not any(total.values()):
            return PU
        return Unit(tuple(sorted(item for item in total.items() if item[1])))

    def __pow__(self, exponent: int) -> "Unit":
        return PLAIN * Unit(tuple((symbol, power * exponent) for symbol, power in self.powers))

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1

    def factor_to(self, other: "Unit") -> float | None:
        """What to multiply by to reach `other`, or None where they measure different things."""
        return self.size / other.size if self.dimension == other.dimension else None

    def __str__(self) -> str:
        def raised(symbol: str, power: int) -> str:
            return symbol if power == 1 else f"{symbol}^{power}"

        above = "*".join(raised(symbol, n) for symbol, n in self.powers if n > 0)
        if not above:
            return "*".join(raised(symbol, n) for symbol, n in self.powers)
        return above + "".join(f"/{raised(symbol, -n)}" for symbol, n in self.powers if n < 0)


PLAIN = Unit()
PU = Unit((("pu", 1),))
SECOND = Unit((("s", 1),))
DEGREE = Unit((("deg", 1),))
RADIAN = Unit((("rad", 1),))


@cache
def parse_unit(text: str) -> Unit:
    """A unit such as "kV", "deg/s^2" or "" (a plain number)."""
    unit, text = PLAIN, text.strip()
    if "".join(match[0] for match in _FACTOR.finditer(text)) != text:
        raise InputError(f"'{text}' is not a unit", help="units look like kV, deg/s or rad/s^2")
    for operator, word, power in _FACTOR.findall(text):
        if word == "1":
            continue
        if word.casefold() not in _SPELLINGS:
            hint = did_you_mean(word, SYMBOLS) or f"the units are {', '.join(SYMBOLS)}"
            raise InputError(f"unknown unit '{word}'", help=hint)
        factor = Unit(((_SPELLINGS[word.casefold()], int(power or 1)),))
        unit = unit / factor if operator == "/" else unit * factor
    return unit


def parse_quantity(text: str) -> tuple[float, Unit]:
    """A number and its unit, from text such as "110 kV"."""
    if re.match(r"\s*[-+]?[1-9]\d{0,2},\d{3}(?!\d)", text):
        hint = "write decimals with a point, and thousands with no comma"
        raise InputError(f"the comma in '{text}' could mark decimals or thousands", help=hint)
    match = _QUANTITY.fullmatch(re.sub(r"(?<=\d),(?=\d)", ".", text, count=1))
    if match is None or not math.isfinite(float(match[1])):
        raise InputError(f"'{text}' is not a quantity", help="write a number and its unit")
    return float(match[1]), parse_unit(match[2])


def quantity_in(text: str, unit: str) -> float:
    """`quantity_in("40 ms", "s")` is 0.04."""
    value, given = parse_quantity(text)
    factor = given.factor_to(parse_unit(unit))
    if factor is None:
        raise InputError(f"'{text}' cannot be given in {unit}", help=f"write '{value:g} {unit}'")
    return value * factor
