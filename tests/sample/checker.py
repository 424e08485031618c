"""Coverage by its definition, sharing no code with the sampler."""

import itertools


def tuples_of(points, valid, strength):
    """The combinations in `points` of the parameters that vary among `valid`."""
    varying = [name for name in valid[0] if any(point[name] != valid[0][name] for point in valid)]
    return {
        own for point in points for own in itertools.combinations([(n, point[n]) for n in varying], strength)
    }
