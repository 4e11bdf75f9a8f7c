"""The invariance study asks whether a small change of wording reverses a moral verdict."""
