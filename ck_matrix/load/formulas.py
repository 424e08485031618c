"""Read expressions, and tie each name in them to what it stands for in one space."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ck_matrix import expressions
from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.expressions import ExpressionError, LookupTable, Node, apply, constant, substitute, variable
from ck_matrix.expressions.nodes import MAX_DEPTH
from ck_matrix.load.document import Map, Text
from ck_matrix.load.validate import Faults
from ck_matrix.model.spaces import Formula, Rule

__all__ = ["Scope", "read_formula", "read_formulas", "read_rules"]


def read_formula(text: Text, faults: Faults) -> Formula:
    try:
        node = expressions.parse(str(text))
    except ExpressionError as error:
        faults.add(str(error), text.location)
        node = constant(True)  # a stand-in, so that loading goes on and finds the other faults
    return Formula(" ".join(text.split()), node, text.location)


def read_formulas(section: Map, faults: Faults) -> dict[str, Formula]:
    return {str(name): read_formula(text, faults) for name, text in section.items()}


def read_rules(section: Map, faults: Faults) -> dict[str, Rule]:
    rules = {}
    for name, entry in section.items():
        formula = Formula("true", constant(True), name.location)
        if "require" in entry:  # if not, validation has reported it
            formula = read_formula(entry["require"], faults)
        when = read_formula(entry["when"], faults) if "when" in entry else None
        rules[str(name)] = Rule(
            str(name), formula, " ".join(entry.text("reason").split()), name.location, when
        )
    return rules


@dataclass(frozen=True, slots=True)
class Scope:
    """The names that the expressions of one space can use."""

    space: str
    variables: Collection[str]
    """Parameters and search variables. They win over a table or a sub-expression of the same name."""
    attributes: Mapping[str, Collection[str]]
    """By axis."""
    tables: Mapping[str, Node]
    definitions: Mapping[str, Formula]
    terms: dict[str, Node] = field(default_factory=dict)
    """The names met so far, written out."""

    def link(self, formula: Formula, through: tuple[str, ...] = ()) -> Formula:
        """Write out the tables and sub-expressions that the formula names.

        `through` is the chain of sub-expressions that led here, which shows up a circle.
        """
        try:
            for name in formula.node.names:
                if name not in self.terms:
                    self.terms[name] = self._meaning(name, formula.location, through)
            return dataclasses.replace(formula, node=substitute(formula.node, self.terms))
        except ExpressionError as error:
            raise InputError(str(error), formula.location) from None

    def link_rule(self, rule: Rule) -> Rule:
        formula, when = self.link(rule.formula), rule.when and self.link(rule.when)
        if when:
            # A point outside `when` obeys the rule whatever `require` says.
            try:
                formula = dataclasses.replace(
                    formula, node=apply("or", apply("not", when.node), formula.node)
                )
            except ExpressionError as error:
                raise InputError(str(error), formula.location) from None
        return dataclasses.replace(rule, formula=formula, when=when)

    def _meaning(self, name: str, location: Location, through: tuple[str, ...]) -> Node:
        owner, _, attribute = name.partition(".")
        # An axis or its attribute stays a variable until a cell gives it a value.
        if owner in self.attributes:
            if attribute and attribute not in self.attributes[owner]:
                raise InputError(
                    unknown(f"attribute of {owner}", attribute, self.attributes[owner]), location
                )
            return variable(name)
        if owner in self.variables and attribute:
            return self._attribute_of_variable(owner, attribute, location)
        if attribute:  # table.key is short for table['key']
            return apply("[]", self._meaning(owner, location, through), constant(attribute))
        if name == "op" or name in self.variables:
            return variable(name)
        if name in self.definitions:
            if name in through:
                raise InputError(f"defined in a circle: {' -> '.join([*through, name])}", location)
            if len(through) > MAX_DEPTH:
                raise InputError(f"the expression is past the limit of {MAX_DEPTH} levels", location)
            return self.link(self.definitions[name], (*through, name)).node
        if name in self.tables:
            return self.tables[name]
        known = ["op", *self.variables, *self.attributes, *self.definitions, *self.tables]
        raise InputError(f"in the space {self.space}: {unknown('name', name, known)}", location)

    def _attribute_of_variable(self, owner: str, attribute: str, location: Location) -> Node:
        """For a parameter `p`, `p.size` is the column `size` in the row for its value of the table `p`."""
        table = self.tables[owner].value if owner in self.tables else None
        if not isinstance(table, LookupTable):
            raise InputError(
                f"{owner}.{attribute} needs a table named {owner}, with a row for each value", location
            )
        known: set[str] = set()
        for row in table.values():
            if isinstance(row, LookupTable):
                known.update(row)
        if attribute not in known:
            raise InputError(unknown(f"attribute of {owner}", attribute, known), location)
        return apply("[]", apply("[]", self.tables[owner], variable(owner)), constant(attribute))
