"""A loop nest that puts several rows side by side in the lanes, for any table at any length.

A column is one position of `height` rows, held as one vector. Along a row of columns, a tap is a
whole vector times one broadcast weight, so nothing is shuffled per tap, and it does not matter
whether the table repeats or when it is made. The price is a transpose on the way in and out.

`arithmetic` and `fixed_point` have the two kinds of sum, `nest` the loops and `plan` the costs.
"""
