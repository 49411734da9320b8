"""The vendor modules. Each folder is imported under its own top-level name, never through this package."""
