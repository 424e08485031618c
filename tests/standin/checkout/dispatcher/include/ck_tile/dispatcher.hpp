#pragma once

bool register_kernel(const char* name); // in registry.cpp
bool is_registered();                   // in registry.cpp
bool select_kernel();                   // in dispatcher.cpp
