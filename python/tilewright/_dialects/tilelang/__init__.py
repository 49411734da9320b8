"""The TileLang-Ascend dialect. The importable `tilelang` package re-exports these modules' names."""
