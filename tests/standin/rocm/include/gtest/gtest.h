// Enough of GoogleTest for a program with one test.
#pragma once
#include <stdio.h>

#define TEST(suite, name)                                        \
    static bool body();                                          \
    int main()                                                   \
    {                                                            \
        puts("[ RUN      ] " #suite "." #name);                  \
        if(body())                                               \
        {                                                        \
            puts("[       OK ] " #suite "." #name " (0 ms)");    \
            puts("[  PASSED  ] 1 test.");                        \
            return 0;                                            \
        }                                                        \
        puts("[  FAILED  ] " #suite "." #name " (0 ms)");        \
        puts("[  PASSED  ] 0 tests.");                           \
        return 1;                                                \
    }                                                            \
    static bool body()
