"""Rewrites the reference page of each dialect. `make reference` runs this."""

import tilewright

tilewright.install()

from catalogue import CATALOGUES  # noqa: E402
from catalogue.pages import page_of, path_of  # noqa: E402

for each in CATALOGUES:
    path_of(each).write_text(page_of(each), "utf-8")
    print(f"wrote {path_of(each)}")
