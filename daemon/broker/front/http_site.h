/* What the HTTP connections of one endpoint have in common. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/front/access_log.h"

enum { HTTP_FIRST_STATUS = 200, HTTP_STATUSES = 400 };

/* An answer that the broker makes by itself. */
struct http_answer {
    unsigned status;
    const char *content_type;
    char *body; /* to be freed; NULL when memory has run out */
};

struct http_site {
    const struct conf_pool *settings;
    /* NULL for a pool. Otherwise it answers each GET, and no job is made. */
    struct http_answer (*answer)(struct resp_string path);
    struct access_log log;
    uint64_t responses[HTTP_STATUSES]; /* by status, from HTTP_FIRST_STATUS on */
};

/* It opens the access log anew, so a reload follows a rotation. NULL closes it. */
static inline void http_site_configure(struct http_site *site, const struct conf_pool *settings)
{
    site->settings = settings;
    access_log_reopen(&site->log, settings ? settings->access_log : NULL);
}
