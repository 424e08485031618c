"""The `pytest` back end.

`naming` and `outcomes` run inside pytest, for the driver and for the plugin alike.
"""
