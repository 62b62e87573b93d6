"""Whole quantised models as integer-only TOSA, in the forms that Arm's Ethos-U NPUs take.

Vela has no fallback for TOSA: one op that it refuses stops the model. So every op is either put
into a form that the chip takes, or refused here, where its node still has a name.
"""
