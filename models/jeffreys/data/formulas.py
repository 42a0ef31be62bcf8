"""A formula's response, terms and random terms, with the meaning that R's `lm` and lme4 give them.

formulaic tokenises and parses. Its own algebra of terms is not used, as it departs from R's and has no bars.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.algos.tokens_to_ast import tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from jeffreys.data.expressions import Expression, parse_code

MAX_TERMS = 5000

#: The names of the variables that are multiplied. The intercept has none.
type Term = tuple[str, ...]


class RandomTerm(NamedTuple):
    #: The columns whose combinations each get their own effects, and the variables of the slope.
    units: Term
    slope: Term


class _Operators(OperatorResolver):  # type: ignore[misc]
    @property
    def operators(self) -> list[Operator]:
        precedences = {"+": 1, "-": 1, "*": 2, "/": 2, "in": 3, ":": 4, "^": 5, "**": 5}
        infix = partial(Operator, arity=2, associativity="left")
        return [
            *(infix(symbol, precedence=rank) for symbol, rank in precedences.items()),
            *(Operator(sign, arity=1, precedence=1, fixity="prefix") for sign in "+-"),
            *(infix(bar, precedence=0, accepts_context=lambda within: "(" in within) for bar in ("|", "||")),
        ]


def _unreadable(text: str, error: FormulaicError) -> ValueError:
    return ValueError(
        f"cannot read {text.strip()!r} in the formula: {str(error).splitlines()[0]} Write arithmetic and "
        "comparisons within I(...), and a random term in brackets, as in (1 | subject)"
    )


def tokens(text: str) -> list[Token]:
    try:
        return list(tokenize(text))
    except FormulaicError as error:
        raise _unreadable(text, error) from None


def sides(formula: str) -> tuple[Token, str]:
    """The response as one token, whatever arithmetic it has, and the text of the right side."""
    if not isinstance(formula, str):
        raise ValueError("the formula comes first, and is a string such as 'y ~ a + b'")
    tildes = (each for each in tokens(formula) if each.kind is Token.Kind.OPERATOR and "~" in each.token)
    at = next((formula.index("~", each.source_start) for each in tildes), 0)
    left = tokens(formula[:at])
    # R would add the columns of a + b, where other Python libraries fit a model to each.
    if all(each.token == "+" for each in left[1::2]) and len(left) != 1:
        raise ValueError(
            f"a formula is one response, then ~, then terms, as in 'y ~ a + b' or 'I(x + y) ~ a', not {formula!r}"
        )
    return left[0] if len(left) == 1 else Token(formula[:at], kind="python"), formula[at + 1 :]


def margins(term: Term) -> Iterator[Term]:
    """Every term that it contains, the intercept first."""
    return (each for size in range(len(term)) for each in itertools.combinations(term, size))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MAX_TERMS:
            raise ValueError(f"the formula passes the limit of {MAX_TERMS:,} terms: use fewer interactions")
    return list(found.values())


class TermReader:
    """Expands sums of terms. A subclass says what a name, some code or a dot stands for."""

    def __init__(self) -> None:
        self.bars: list[list[RandomTerm]] = []
        self._has_dot = False

    def variable(self, token: Token) -> str:
        return ast.unparse(parse_code(token.token)) if token.kind is Token.Kind.PYTHON else str(token.token)

    def dot(self) -> list[Term]:
        raise ValueError("a dot stands for columns only on the right of a whole formula")

    def read(self, text: str) -> list[Term]:
        """The terms, lower orders first, and so the intercept too unless it was taken out."""
        try:
            tree = tokens_to_ast(tokens(text), _Operators())
        except FormulaicError as error:
            raise _unreadable(text, error) from None
        return sorted(self._sum(tree, [()], self.bars) if tree else [()], key=len)

    def _sum(self, node: Any, terms: list[Term], bars: list[list[RandomTerm]] | None = None) -> list[Term]:
        """Add a sum to `terms`. Only one that starts from the intercept can have a 0 or a 1."""
        parts, is_whole = [], bool(terms)
        while node is not None:  # A loop, as a sum may have thousands of parts.
            is_sum = _symbol(node) in ("+", "-")
            parts.append((_symbol(node) != "-", node.args[-1] if is_sum else node))
            node = node.args[0] if is_sum and len(node.args) == 2 else None
        for adds, part in reversed(parts):
            if is_whole and _literal(part) in ("0", "1"):
                terms = [()] * (adds == (_literal(part) == "1")) + [term for term in terms if term]
            elif _symbol(part) in ("|", "||") and adds and bars is not None:
                slopes, groupings = self._sum(part.args[0], [()]), self._groupings(part.args[1])
                bars += [[RandomTerm(units, slope) for slope in slopes] for units in groupings]
            elif adds:
                terms = terms + self._terms(part)
            else:
                terms = self._without(terms, self._terms(part))
        return _distinct(terms)

    def _without(self, terms: list[Term], unwanted: list[Term]) -> list[Term]:
        removed = set(map(frozenset, unwanted))
        kept = [term for term in terms if frozenset(term) not in removed]
        if unwanted and len(kept) == len(terms) and not self._has_dot:
            raise ValueError(
                f"a minus in a formula takes a term out, and {':'.join(unwanted[0])} is not in: for a "
                "difference write I(a - b)"
            )
        return kept

    def _groupings(self, node: Any) -> list[Term]:
        if _symbol(node) not in ("", ":", "/"):
            raise ValueError("after a bar come grouping columns, as in (1 | a), (1 | a:b) or (1 | a/b)")
        return self._terms(node)

    def _terms(self, node: Any) -> list[Term]:
        if _literal(node) == ".":
            self._has_dot = True
            return self.dot()
        if _literal(node):
            raise ValueError(f"the formula has a bare {node.token}: write arithmetic within I(...)")
        if not (symbol := _symbol(node)):
            return [(self.variable(node),)]
        if symbol in ("+", "-"):
            return self._sum(node, [])
        if symbol in ("|", "||"):
            raise ValueError("a random term can only be added to the others, as in 'y ~ a + (a | subject)'")
        left = self._terms(node.args[0])
        is_power = symbol in ("^", "**")
        right = left if is_power else self._terms(node.args[1])
        if len(left) == 1 and left == right and not self._has_dot:  # R would read x^2 and x*x as x.
            raise ValueError(f"in a formula, powers make interactions: for a square write I({left[0][0]}**2)")
        if is_power:
            return self._power(left, _literal(node.args[1]))
        if symbol == "in":
            return _distinct(term + sum(right, ()) for term in left)
        products = (a + b for a in ([sum(left, ())] if symbol == "/" else left) for b in right)
        return _distinct(itertools.chain({":": [], "/": left, "*": left + right}[symbol], products))

    def _power(self, terms: list[Term], power: str) -> list[Term]:
        if not power.isdecimal() or not int(power):
            raise ValueError("a power in a formula is the order of its interactions, as in (a + b + c)**2")
        sizes = range(1, min(int(power), len(terms)) + 1)
        return _distinct(sum(each, ()) for size in sizes for each in itertools.combinations(terms, size))


def _symbol(node: Any) -> str:
    return str(node.operator.symbol) if isinstance(node, ASTNode) else ""


def _literal(node: Any) -> str:
    return str(node.token) if isinstance(node, Token) and node.kind is Token.Kind.VALUE else ""


def read_terms(text: str) -> list[str]:
    """The names of the terms in a sum such as "a * b + c". "1" has none."""
    reader = TermReader()
    terms = reader.read(text)
    if reader.bars or () not in terms:
        raise ValueError(f'cannot read {text!r} as terms, such as "a + b + a:b", or "1" for none')
    return [":".join(term) for term in terms if term]


class Formula(TermReader):
    """A formula on these columns. A dot leaves out the response's, the random factors' and `not_in_dot`.

    Attributes
    ----------
    response : Expression
    terms : list of Term
        The fixed terms but the intercept, lower orders first.
    bars : list of list of RandomTerm
        What each bar states for each of its groupings.
    variables : dict
        The `Expression` of each name in `terms` and in the slopes of `bars`.
    units : list of str
        The columns that come after a bar.
    """

    def __init__(self, text: str, available: Sequence[str], not_in_dot: Collection[str] = ()) -> None:
        super().__init__()
        self._available, self._found = dict.fromkeys(available), dict[str, Expression]()
        left, right = sides(text)
        self.response = Expression(left.token, left.kind is not Token.Kind.NAME, available)
        self._not_in_dot, self.units = {*self.response.columns, *not_in_dot}, list[str]()
        terms = self.read(right)
        if self._has_dot and self.units:  # The bars were met after the dot.
            self.bars = []
            terms = self.read(right)
        if () not in terms:
            raise ValueError("every model has an intercept: remove the 0 or the -1 from the formula")
        self.terms = terms[1:]
        used = [*self.terms, *(term.slope for bar in self.bars for term in bar)]
        self.variables = {name: self._found[name] for term in used for name in term}

    def variable(self, token: Token) -> str:
        expression = Expression(token.token, token.kind is Token.Kind.PYTHON, self._available)
        return self._found.setdefault(expression.text, expression).text

    def dot(self) -> list[Term]:
        names = [name for name in self._available if name not in self._not_in_dot and name not in self.units]
        return [(self.variable(Token(name, kind="name")),) for name in names]

    def _groupings(self, node: Any) -> list[Term]:
        groupings = [tuple(map(self._unit, term)) for term in super()._groupings(node)]
        self.units = list(dict.fromkeys(itertools.chain(self.units, *groupings)))
        return groupings

    def _unit(self, name: str) -> str:
        expression = self._found[name]
        if expression.columns != [name] and not expression.is_marked_column:
            raise ValueError(f"a random factor is a column, which {name} is not: add it to the data")
        return expression.columns[0]

    def mentioned(self) -> list[str]:
        """Every column that it names, in terms that it subtracts too."""
        return [name for each in self._found.values() for name in each.columns]

    def roles(self) -> dict[str, str]:
        """What each column must hold: "numbers" in arithmetic, "labels" as a factor alone, or "either"."""
        roles = dict.fromkeys(self.units, "labels")
        for each in [self.response, *self.variables.values()]:
            for name in each.columns:
                if each.is_marked_column:
                    roles.setdefault(name, "labels")
                elif roles.get(name) != "numbers":
                    may_be_text = each.text == name or "'" in each.text or '"' in each.text
                    roles[name] = "either" if may_be_text else "numbers"
        return roles
