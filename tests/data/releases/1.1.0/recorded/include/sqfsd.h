#pragma once
#include "sqfsd-client.h"
#include "sqfsd-error.h"
#include "sqfsd-image.h"
