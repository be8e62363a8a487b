// SPDX-License-Identifier: MIT
#define SIDE right
#include "module.h"
