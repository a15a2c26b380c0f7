// A released path, kept for extensions.
#pragma once

#include "protocols/tunnels/tunnels.h"
