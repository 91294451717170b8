"""Follow or serve a PMU stream."""
