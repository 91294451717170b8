"""An expert-system shell for out-of-step protection."""
