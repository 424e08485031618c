// Enough of GoogleTest for a program with one test.
#pragma once
#include <stdio.h>

static bool test_failed = false;

#define EXPECT_TRUE(condition) test_failed |= !(condition)

#define TEST(suite, name)                                                           \
    static void body();                                                             \
    int main()                                                                      \
    {                                                                               \
        puts("[ RUN      ] " #suite "." #name);                                     \
        body();                                                                     \
        printf("[%s] " #suite "." #name " (0 ms)\n", test_failed ? "  FAILED  " : "       OK "); \
        puts(test_failed ? "[  PASSED  ] 0 tests." : "[  PASSED  ] 1 test.");       \
        return test_failed;                                                         \
    }                                                                               \
    static void body()
