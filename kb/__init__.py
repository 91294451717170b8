"""The rule model, units, built-ins, the manifest and diagnostics."""
