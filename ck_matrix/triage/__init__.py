"""From a run's failures to the conditions that explain them.

`grouping.triage` is the way in. The steps, in order:

1. `features` turns targets into rows of small numbers.
2. `evidence` sorts the results into failures and passes, and joins the signatures of one fault.
3. `search` finds the simplest conditions that hold for the failures and for no pass.
4. `confirm`, on request, runs neighbouring targets until one condition is left.
5. `problems` asks at which input sizes the failing targets fail.

The answer is a list of `groups.Group`, which `quarantine` can write as known failures.
"""
