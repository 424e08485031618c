"""The `gtest` back end, for programs that use GoogleTest."""
