"""The losses that a model can minimise, and the responses that suit each."""
