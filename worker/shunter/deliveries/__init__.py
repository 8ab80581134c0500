"""The forms in which agents receive decisions. Each value of a scene's `deliver` has one module here."""
