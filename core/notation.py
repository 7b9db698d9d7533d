"""The two ways in which a formula is written: as plain text and as LaTeX."""

import re
import unicodedata
from fractions import Fraction

_DIGITS, _SUPERSCRIPTS, _SUBSCRIPTS = "0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "₀₁₂₃₄₅₆₇₈₉₋"


def subscript(number: int) -> str:
    return str(number).translate(str.maketrans(_DIGITS, _SUBSCRIPTS))


class Notation:
    """Plain text."""

    minus, times = "−", "·"

    def name(self, text: str) -> str:
        return text

    def number(self, value: float) -> str:
        return f"{value:.4g}"

    def power(self, base: str, exponent: int) -> str:
        base = f"({base})" if "^" in base else base
        return base + str(exponent).translate(str.maketrans(_DIGITS, _SUPERSCRIPTS))

    def quotient(self, top: str, bottom: str, is_product: bool) -> str:
        return f"{top}/({bottom})" if is_product else f"{top}/{bottom}"

    def applied(self, name: str | Fraction, arguments: list[str]) -> str:
        inside = ", ".join(arguments)
        if isinstance(name, str) or name == Fraction(1, 2):
            return f"{name if isinstance(name, str) else '√'}({inside})"
        return f"{inside if inside.isalnum() and len(inside) == 1 else f'({inside})'}^({name})"


class _Latex(Notation):
    minus, times = "-", r"\,"

    def name(self, text: str) -> str:
        return _TOKEN.sub(_latex_token, text).strip()

    def number(self, value: float) -> str:
        return re.sub(r"e([-+]\d+)", lambda e: rf"\cdot 10^{{{int(e[1])}}}", f"{value:.4g}")

    def power(self, base: str, exponent: int | Fraction) -> str:
        return f"{{{base}}}^{{{exponent}}}"

    def quotient(self, top: str, bottom: str, is_product: bool) -> str:
        return rf"\frac{{{top}}}{{{bottom}}}"

    def applied(self, name: str | Fraction, arguments: list[str]) -> str:
        inside = ", ".join(arguments)
        if name == Fraction(1, 2):
            return rf"\sqrt{{{inside}}}"
        bracketed = rf"\left({inside}\right)"
        if isinstance(name, str):
            return self.name(name) + bracketed
        return self.power(inside if len(inside) == 1 else bracketed, name)


_TOKEN = re.compile(f"_[A-Za-z0-9]+|[A-Za-z]{{2,}}|.\u0304|[{_SUPERSCRIPTS}]+|[{_SUBSCRIPTS}]+|.")
_SIGNS = {"−": "-", "′": "'", "·": r"\cdot ", "√": r"\surd ", "‖": r"\|", " ": r"\ "}
_SIGNS |= {"⌈": r"\lceil ", "⌉": r"\rceil ", "⌊": r"\lfloor ", "⌋": r"\rfloor "}
_SIGNS |= {"∘": r"\circ ", "≤": r"\le ", "≥": r"\ge ", "½": r"\frac12 ", "ᵀ": r"^\top "}
# A name is text, so it must not be able to open a group or a command.
_SIGNS |= {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "} | {c: f"\\{c}" for c in "#$%&_{}"}


def _latex_token(match: re.Match[str]) -> str:
    text = match[0]
    for mark, small in (("^", _SUPERSCRIPTS), ("_", _SUBSCRIPTS)):
        if text[0] in small:
            return f"{mark}{{{text.translate(str.maketrans(small, _DIGITS))}}}"
    if text.endswith("\u0304"):
        return rf"\bar{{{LATEX.name(text[0])}}}"
    if len(text) > 1:
        return rf"_{{\mathrm{{{text[1:]}}}}}" if text[0] == "_" else rf"\mathrm{{{text}}}"
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(text, "")):
        letter = greek[2].lower().replace("lamda", "lambda")
        return f"\\{letter if greek[1] == 'SMALL' else letter.title()} "
    return _SIGNS.get(text, text)


PLAIN, LATEX = Notation(), _Latex()


def latex_text(text: str) -> str:
    """Any text for LaTeX's text mode, in ASCII. Nothing in it can open a group or a command."""

    def spelled(match: re.Match[str]) -> str:
        if (sign := match[0]) in "#$%&_{}":
            return f"\\{sign}"
        formula = LATEX.name(sign)
        return (
            f"${formula}$" if formula.isascii() and sign.isprintable() else f"(U+{ord(sign):04X})"
        )

    return re.sub(r"[^A-Za-z0-9 .,;:!?()'=+*/-]", spelled, text)
