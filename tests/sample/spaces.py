"""Small roots with one op, one cell and one space."""

from ck_matrix import Project
from tests.helpers import write_root


def project_of(root, params, *requirements):
    rules = {f"r{number}": {"require": text, "reason": "r"} for number, text in enumerate(requirements)}
    space = {"ops": "o", "params": params, "rules": list(rules)}
    return Project.open(write_root(root, ops={"o": {}}, backends={"b": {}}, rules=rules, spaces={"s": space}))


def points_of(project):
    [cell] = project.cells()
    return project.resolver().points(cell)


def flags(count):
    return {f"p{number:03}": [0, 1] for number in range(count)}


def no_two_neighbours(count):
    """Rules that link the first `count` flags in a chain."""
    return [f"p{number:03} + p{number + 1:03} < 2" for number in range(count - 1)]


def random_space(rng):
    """Parameters and rules. The point of all zeros is always valid."""
    params = {f"p{number}": list(range(rng.randrange(1, 6))) for number in range(rng.randrange(4, 7))}
    forms = [
        "({} + {} + {}) % 3 != 1",
        "{} <= {} + {}",
        "{} == {} or {} == 0",
        "not ({} > 1 and {} != {})",
        "{} == 0 or {} % {} == 0",
    ]
    rules = []
    for _ in range(rng.randrange(1, 5)):
        first, second, third = rng.sample(list(params), 3)
        form = rng.choice(forms)
        rules.append(form.format(first, second, first if "% {}" in form else third))
    return params, rules
