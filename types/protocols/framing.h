// A released path, kept for extensions.
#pragma once

#include "protocols/decode/framing.h"
