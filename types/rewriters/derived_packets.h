// A released path, kept for extensions.
#pragma once

#include "protocols/derived_packets.h"
