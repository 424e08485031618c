# What CMake would generate: tests of one case each, and one whose filter has gone stale.
add_test(plain build/kernels --gtest_filter=Plain.Passes)
add_test(typed build/kernels --gtest_filter=Widen/*)
add_test(sums build/kernels --gtest_filter=Small/*)
add_test(renamed build/kernels --gtest_filter=NoSuch.Test)
