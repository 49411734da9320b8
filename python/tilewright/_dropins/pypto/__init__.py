"""Tilewright's `pypto`, which serves both `pypto.language` and the CANN tensor dialect."""

from tilewright._dialects.pypto_dtypes import DT_CONSTANTS as _DT_CONSTANTS
from tilewright._dialects.pypto_dtypes import DataType as DataType

from . import runtime as runtime

globals().update(_DT_CONSTANTS)
