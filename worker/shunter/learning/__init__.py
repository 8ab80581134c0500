"""Review of unmatched traffic, and distillation into the local model."""
