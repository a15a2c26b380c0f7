// A released path, kept for extensions.
#pragma once

#include "functions/numbers.h"
