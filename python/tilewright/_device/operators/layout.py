"""Storage formats."""

from torch import Tensor

from tilewright._device.formats import Format, format_of, set_format


def npu_format_cast(input: Tensor, acl_format: int) -> Tensor:
    """`input` in another storage format. Its values and indexing stay the same."""
    if format_of(input) == Format(acl_format):
        return input
    return npu_format_cast_(input.clone(), acl_format)


def npu_format_cast_(input: Tensor, acl_format: int) -> Tensor:
    set_format(input, Format(acl_format))
    return input


def get_npu_format(input: Tensor) -> Format:
    return format_of(input)
