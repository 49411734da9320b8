"""Layouts for `T.annotate_layout`."""

from tilewright._dialects.tilelang.hints import make_col_major_layout as make_col_major_layout
from tilewright._dialects.tilelang.hints import make_nz_layout as make_nz_layout
from tilewright._dialects.tilelang.hints import make_zn_layout as make_zn_layout
