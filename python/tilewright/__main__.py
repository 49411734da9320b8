"""`python -m tilewright`."""

import sys

from tilewright._cli import main

sys.exit(main())
