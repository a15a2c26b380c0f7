// A released path, kept for extensions.
#pragma once

#include "functions/aggregates/fold.h"
