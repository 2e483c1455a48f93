"""Good documents, spoiled in one place."""

import copy

JUNK = [None, True, -1, 1.5, 10**30, "", "x", "a\0\ud800", "长" * 300, [], [None], ["x"], [{}], {}, {"x": []}]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def mangled(document, chance):
    """A copy in which one value, at any depth, is missing or is junk."""
    holder, key = chance.choice(list(_places(spoiled := copy.deepcopy(document))))
    if chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice(JUNK))
    return spoiled
