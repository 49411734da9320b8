"""Writes inputs and expected results for the `mla` sample, as raw row-major files."""

import argparse
from pathlib import Path

import ml_dtypes
import numpy as np

LATENT, ROTARY = 512, 64
DTYPES = {"half": np.float16, "bf16": ml_dtypes.bfloat16}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def lengths(text: str) -> list[int]:
    return [positive(each) for each in text.split(",")]


def attend(queries: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The exact result, and the one with weights and sums rounded to the inputs' dtype."""
    dtype, queries, keys = queries.dtype, queries.astype(np.float64), keys.astype(np.float64)
    weights = np.exp(queries @ keys.T / np.sqrt(LATENT + ROTARY))
    weights /= weights.sum(axis=1, keepdims=True)
    values = keys[:, :LATENT]
    return (weights @ values).astype(np.float32), (weights.astype(dtype).astype(np.float64) @ values).astype(dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch", type=positive)
    parser.add_argument("query_lengths", type=lengths, help="one for each sequence, such as 1,4")
    parser.add_argument("key_lengths", type=lengths, help="likewise")
    for name in ("heads", "pages", "page_size"):
        parser.add_argument(name, type=positive)
    parser.add_argument("dtype", choices=DTYPES, nargs="?", default="half")
    parser.add_argument("--datapath", type=Path, default=Path(__file__).parent / "data")
    options = parser.parse_args()
    if not len(options.query_lengths) == len(options.key_lengths) == options.batch:
        parser.error(f"each list needs {options.batch} lengths")
    needed = [-(-length // options.page_size) for length in options.key_lengths]
    if sum(needed) > options.pages:
        parser.error(f"those keys fill {sum(needed)} pages, but there are {options.pages}")

    random, dtype, width = np.random.default_rng(0), DTYPES[options.dtype], LATENT + ROTARY
    cache = random.uniform(-1, 1, (options.pages, options.page_size, width)).astype(dtype)
    owned = np.split(random.permutation(options.pages), np.cumsum(needed))[:-1]
    queries = [random.uniform(-1, 1, (count * options.heads, width)).astype(dtype) for count in options.query_lengths]
    keys = [cache[pages].reshape(-1, width)[:length] for pages, length in zip(owned, options.key_lengths, strict=True)]
    exact, rounded = zip(*map(attend, queries, keys), strict=True)
    files = {
        "q": np.concatenate(queries)[:, :LATENT],
        "q_rope": np.concatenate(queries)[:, LATENT:],
        "k": cache[..., :LATENT],
        "k_rope": cache[..., LATENT:],
        "block_table": np.array([np.pad(pages, (0, max(needed) - len(pages))) for pages in owned], np.int32),
        "golden": np.concatenate(exact),
        "cpu_low": np.concatenate(rounded),
    }
    options.datapath.mkdir(parents=True, exist_ok=True)
    for name, array in files.items():
        (options.datapath / f"{name}.bin").write_bytes(array.tobytes())


if __name__ == "__main__":
    main()
