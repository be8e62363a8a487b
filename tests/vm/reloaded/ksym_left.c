// SPDX-License-Identifier: MIT
#define SIDE left
#include "module.h"
