// A released path, kept for extensions.
#pragma once

#include "protocols/application/messages.h"
