"""Numbers, vectors of any length, and sums over any number of samples, as terms for Z3.

A symbol whose name holds `_i` belongs to an arbitrary sample, and one with `_j` to an arbitrary
coordinate. What is proved of it is proved of each.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import z3

from .lemma import Lemma, Term

SAMPLE, COORDINATE = "_i", "_j"


@dataclass(frozen=True)
class Vector:
    """A formal sum of named vectors, of which only the inner products are known."""

    symbols: "Symbols"
    parts: dict[str, Term]

    def __add__(self, other: "Vector") -> "Vector":
        common = {
            name: c + other.parts[name] for name, c in self.parts.items() if name in other.parts
        }
        return Vector(self.symbols, self.parts | other.parts | common)

    def __sub__(self, other: "Vector") -> "Vector":
        return self + other * -1

    def __mul__(self, factor: Term) -> "Vector":
        return Vector(self.symbols, {name: c * factor for name, c in self.parts.items()})

    def __matmul__(self, other: "Vector") -> Term:
        pairs = itertools.product(self.parts.items(), other.parts.items())
        terms = [c * d * self.symbols.product(u, v) for (u, c), (v, d) in pairs]
        return z3.simplify(z3.Sum(z3.RealVal(0), *terms))

    @property
    def square(self) -> Term:
        return self @ self


class _Unknown(NamedTuple):
    """A symbol that stands for `kind` of `term`."""

    symbol: Term
    kind: str
    over: str  # SAMPLE or COORDINATE
    term: Term


class Symbols:
    """The symbols of one theorem, and all that Z3 may assume of them."""

    def __init__(self) -> None:
        self._named: dict[str, Term] = {}
        self._unknowns: dict[tuple[str, str, int], _Unknown] = {}
        self._lowest: dict[str, Term] = {}
        self.in_examples: dict[str, Term] = {}  # under a symbol's name, what an example must obey

    def number(self, name: str) -> Term:
        return self._named.setdefault(name, z3.Real(name))

    def numbers(self, names: str) -> list[Term]:
        return [self.number(name) for name in names.split()]

    def positive(self, name: str) -> Term:
        """A number that is positive by its nature, as the size of a class is."""
        self._lowest[name] = self.number(name) > 0
        return self.number(name)

    def count(self, name: str) -> Term:
        self._lowest[name] = self.number(name) >= 0
        return self.number(name)

    def flag(self, name: str) -> Term:
        return self._named.setdefault(name, z3.Bool(name))

    def vectors(self, names: str) -> list[Vector]:
        return [Vector(self, {name: z3.RealVal(1)}) for name in names.split()]

    def product(self, u: str, v: str) -> Term:
        return self.number(".".join(sorted([u, v])))

    def sum(self, term: Term, index: str = SAMPLE) -> Term:
        return self._unknown("sum", index, term, self.number)

    def any(self, term: Term, index: str = SAMPLE) -> Term:
        return self._unknown("any", index, term, self.flag)

    def all(self, term: Term, index: str = SAMPLE) -> Term:
        return z3.Not(self.any(z3.Not(term), index))

    def ln(self, term: Term) -> Term:
        return self._unknown("ln", "", term, self.number)

    def of_sums(self, fact: Callable[..., Term], *terms: Term | Vector) -> Term:
        """What shows fact(Σ terms[0], Σ terms[1], …) by induction on the samples."""
        sums = [
            self.vectors(f"partial{k}")[0] if isinstance(x, Vector) else self.number(f"partial{k}")
            for k, x in enumerate(terms)
        ]
        if any(SAMPLE in name for name in self._names(fact(*sums))):
            raise ValueError("a fact about the sums must not speak of one sample")
        longer = [total + term for total, term in zip(sums, terms, strict=True)]
        return z3.And(fact(*(x * 0 for x in sums)), z3.Implies(fact(*sums), fact(*longer)))

    def lemma(self, text: str, premises: dict[str, Term], conclusions: dict[str, Term]) -> Lemma:
        return Lemma(self.axioms, text, premises, conclusions)

    def axioms(self, formula: Term) -> tuple[list[Term], list[Term], list[Term]]:
        """For the symbols in a formula: what defines them; what holds of inner products in any
        dimension; and places on a line, so that an example consists of real vectors."""
        names, used = self._names(formula), []
        for unknown in reversed(self._unknowns.values()):  # a term holds only earlier unknowns
            if str(unknown.symbol) in names:
                used.append(unknown)
                names |= self._names(unknown.term)
        defining = [fact for name, fact in self._lowest.items() if name in names]
        pairs = sorted(name.split(".") for name in names if "." in name)
        dot = self.product
        general = [
            dot(u, u) >= 0 if u == v else dot(u, v) * dot(u, v) <= dot(u, u) * dot(v, v)
            for u, v in pairs
            if {f"{u}.{u}", f"{v}.{v}"} <= names
        ]
        line = [dot(u, v) == z3.Real(f"{u}!place") * z3.Real(f"{v}!place") for u, v in pairs]
        line += [fact for name, fact in self.in_examples.items() if name in names]
        return [*defining, *self._meanings(used)], general, line

    def _meanings(self, unknowns: list[_Unknown]) -> Iterator[Term]:
        """An `any` is true just when it has a witness; sums or logarithms of equals are equal."""
        for f, g in itertools.product(unknowns, repeat=2):
            if (f.kind, f.over) != (g.kind, g.over):
                continue
            if f.kind == "any":
                witness = self._elsewhere(g.term, g.over, str(f.symbol))
                yield z3.Implies(witness, g.symbol)
                if f is g:
                    yield z3.And(z3.Implies(f.term, f.symbol), z3.Implies(f.symbol, witness))
            elif str(f.symbol) < str(g.symbol):
                equal = f.term == g.term
                if f.kind == "sum":
                    equal = self._elsewhere(equal, f.over, f"{f.symbol}{g.symbol}")
                yield z3.Implies(equal, f.symbol == g.symbol)

    def _elsewhere(self, term: Term, index: str, place: str) -> Term:
        """The same term of another sample or coordinate."""
        own = {name: self._named[name] for name in sorted(self._names(term)) if index in name}
        others = [(x, z3.Const(f"{name}!{place}", x.sort())) for name, x in own.items()]
        return z3.substitute(term, *others)

    def _unknown(self, kind: str, index: str, term: Term, new: Callable[[str], Term]) -> Term:
        term = z3.simplify(term, sort_sums=True)
        if kind == "any" and z3.is_false(term):
            return term
        names = "".join(self._names(term))
        free = "".join(other for other in (SAMPLE, COORDINATE) if other != index and other in names)
        key = kind, index, term.get_id()
        if key not in self._unknowns:
            symbol = new(f"{kind}{len(self._unknowns)}{free}")
            self._unknowns[key] = _Unknown(symbol, kind, index, term)
        return self._unknowns[key].symbol

    def _names(self, term: Term) -> set[str]:
        return set(re.findall(r"[^\s()|]+", term.sexpr())) & self._named.keys()
