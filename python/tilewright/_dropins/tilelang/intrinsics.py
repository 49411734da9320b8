"""Layouts for `T.annotate_layout`."""

from tilewright._dialects.tilelang.hints import make_col_major_layout, make_nz_layout, make_zn_layout

__all__ = ["make_col_major_layout", "make_nz_layout", "make_zn_layout"]
