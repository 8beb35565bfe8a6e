"""The base of the classes in `ops.operations`."""


class Primitive:
    """An operator with its attributes. A change to one takes effect at the next call."""

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({attributes})"
