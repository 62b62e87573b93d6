"""The loop nest that makes one row at a time: whole rows are blended, and a form resamples.

`plan` lists the `forms` and costs each order of the two steps. `nest` has the loops.
"""
