"""The `Layer` protocol, the gate, and the exact, fuzzy and keyword layers."""
