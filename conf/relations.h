/* The rules that involve more than one setting. */
#pragma once

#include "conf/conf.h"

/* Fills in the defaults that follow from other settings, and adds an error for each conflict. */
void relations_settle(struct conf *conf);

/* Adds an error unless there is both a pool and a source of jobs. */
void relations_check_complete(struct conf *conf);
