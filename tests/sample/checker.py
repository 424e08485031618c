"""Coverage by its definition, sharing no code with the sampler."""

import itertools


def tuples_of(points, valid, strength):
    """The combinations in `points` of the parameters that vary among `valid`."""
    varying = []
    for name, value in valid[0].items():
        if any(point[name] != value for point in valid):
            varying.append(name)
    found = set()
    for point in points:
        found.update(itertools.combinations([(name, point[name]) for name in varying], strength))
    return found


def params_of(targets, cell=None):
    return [target.params for target in targets if cell in (None, target.cell)]


def ids_of(targets):
    return {target.id for target in targets}
