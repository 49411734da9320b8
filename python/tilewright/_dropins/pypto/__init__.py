"""Tilewright's `pypto`, which serves both `pypto.language` and the CANN tensor dialect."""

from tilewright._dialects.pypto_dtypes import DT_CONSTANTS as _DT_CONSTANTS
from tilewright._dialects.pypto_dtypes import DataType as DataType
from tilewright._dialects.pypto_log import InternalError as InternalError
from tilewright._dialects.pypto_log import LogLevel as LogLevel
from tilewright._dialects.pypto_log import check as check
from tilewright._dialects.pypto_log import get_log_level as get_log_level
from tilewright._dialects.pypto_log import internal_check as internal_check
from tilewright._dialects.pypto_log import log_debug as log_debug
from tilewright._dialects.pypto_log import log_error as log_error
from tilewright._dialects.pypto_log import log_event as log_event
from tilewright._dialects.pypto_log import log_fatal as log_fatal
from tilewright._dialects.pypto_log import log_info as log_info
from tilewright._dialects.pypto_log import log_warn as log_warn
from tilewright._dialects.pypto_log import set_log_level as set_log_level

from . import backend as backend
from . import ir as ir
from . import language as language
from . import runtime as runtime

globals().update(_DT_CONSTANTS)
