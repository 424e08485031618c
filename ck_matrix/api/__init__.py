"""The steps that users take, put together from the stages below. The command line only calls these."""
