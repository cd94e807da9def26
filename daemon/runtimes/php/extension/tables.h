/* Brood\row and Brood\rows. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* At the extension's start. */
void tables_register_class(void);

API_FUNCTION(tables_row);
API_FUNCTION(tables_rows);
