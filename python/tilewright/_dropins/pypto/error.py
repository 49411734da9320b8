"""The tensor dialect's exceptions, which are all one here."""

from tilewright._errors import KernelError as PyptoError

FeError = ParserError = PassError = RenderedParserError = PyptoGeneralError = PyptoRtError = VerifyError = PyptoError
