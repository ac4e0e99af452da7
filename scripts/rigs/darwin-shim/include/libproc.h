#include "darwin_only.h"
