"""The export formats that Composable Kernel's own CMake and CI read."""
