"""Tensors inside lists, tuples, named tuples and dicts."""

from collections.abc import Callable, Iterator
from typing import Any

_CONTAINERS = list, tuple, dict


def is_named_tuple(x: Any) -> bool:
    return isinstance(x, tuple) and hasattr(x, "_fields")


def rebuilt(container: Any, function: Callable[[Any], Any]) -> Any:
    """A container of the same kind, with the function applied to each item."""
    if isinstance(container, dict):
        return {key: function(item) for key, item in container.items()}
    if is_named_tuple(container):
        return container._make(map(function, container))
    return (list if isinstance(container, list) else tuple)(map(function, container))


def mapped(tree: Any, function: Callable[[Any], Any]) -> Any:
    if type(tree) is tuple:  # the commonest, in fewer calls
        return tuple([mapped(item, function) for item in tree])
    if isinstance(tree, _CONTAINERS):
        return rebuilt(tree, lambda item: mapped(item, function))
    return function(tree)


def leaves(tree: Any) -> Iterator[Any]:
    if not isinstance(tree, _CONTAINERS):
        yield tree
        return
    for item in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(item, _CONTAINERS):
            yield from leaves(item)
        else:
            yield item
