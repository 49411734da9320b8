"""Launching kernels, in both dialects."""

from tilewright._dialects.pl.compiled import execute_compiled as execute_compiled
from tilewright._dialects.pl.compiled import run as run
from tilewright._dialects.pl.config import RunConfig as RunConfig
from tilewright._dialects.pl.device_memory import DeviceTensor as DeviceTensor
from tilewright._dialects.pl.specs import ScalarSpec as ScalarSpec
from tilewright._dialects.pl.specs import TensorSpec as TensorSpec
from tilewright._dialects.pl.worker import ChipWorker as ChipWorker
from tilewright._dialects.pl.worker import RegistrationHandle as RegistrationHandle
