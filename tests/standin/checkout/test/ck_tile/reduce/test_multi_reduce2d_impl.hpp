#pragma once
#include <gtest/gtest.h>

#include "ck_tile/core.hpp"

inline bool sums_agree(int rows, int length)
{
    for(int row = 0; row < rows; ++row)
    {
        int sum = 0;
        for(int i = 1; i <= length; ++i)
            sum += row + i;
        if(sum != row * length + length * (length + 1) / 2)
            return false;
    }
    return true;
}
