"""Refusals that the operators share."""

from collections.abc import Collection


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def refuse(operator: str, **given: bool) -> None:
    """Raises for the first of the named arguments that was given."""
    for name, is_given in given.items():
        if is_given:
            raise NotImplementedError(f"torch_npu.{operator} does not support {name} on the simulated device")
