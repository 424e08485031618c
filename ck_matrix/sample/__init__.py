"""From valid targets to a plan. Nothing is stored: the matrix and the date fix every choice.

`plan.make_plan` is the way in. A daily plan takes these steps, each in a module of its own:

1. `budget` gives each cell today's slots. Slots are numbered through all days, which stands in for state.
2. `methods.weighted` fills the even slots from the cell's `rotation`, which gives every target its turn.
   If that would take any cell over ten years, each cell that needs over 90 days uses its `cycle` instead,
   which gives every pair and triple theirs.
3. It then lets priorities from history take some of the odd, or free, slots.
4. `fill` gives the remaining free slots to the targets that add most of the pairs and triples of parameter
   values that today's plan lacks. It picks among candidates with `greedy`, or builds the points of a wide
   cell with `construct`.
5. `plan` orders the targets so that any prefix is a fair sample, and `tuples` measures their coverage.

The pairwise tier is `covering`: the same greedy choice, and then a `local_search` for a smaller plan.
"""
