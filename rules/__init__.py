"""The shipped knowledge bases and relay schemes."""
