"""Private: where in a model's layers the format of a prompt shows, and what it foretells.

asking -> passes (torch) -> tally -> findings (numpy) -> sections, plots, page
"""
