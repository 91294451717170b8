"""Trees and other detectors from labelled events."""
