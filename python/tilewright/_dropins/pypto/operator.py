"""Operations of several steps."""

from tilewright._dialects.tensor.layers import rms_norm, sigmoid, softmax
