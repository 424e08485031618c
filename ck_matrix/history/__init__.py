"""What earlier runs showed, kept in SQLite, and what follows from it.

`file` opens the history and adds a run to it. It hands out a `store.HistoryStore`, which holds all the SQL
and speaks in the types of `encoding`. Given a store, `failures` says what fails and since when,
`regressions` what became slower, `planning` what tonight's plan should hold, and `report` what people see.
"""
