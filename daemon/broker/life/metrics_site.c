#include "daemon/broker/life/metrics_site.h"

#include "daemon/broker/front/http_session.h"
#include "daemon/broker/front/http_site.h"
#include "daemon/broker/life/health.h"
#include "daemon/broker/life/status.h"
#include "daemon/util/prometheus.h"

#include <stdlib.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { MOST_CONNECTIONS = 64 };

static char *write_metrics(void)
{
    char *text = NULL;
    size_t size;
    json_t *status = status_describe();
    FILE *out = status ? open_memstream(&text, &size) : NULL;
    if (out) {
        prometheus_write(out, status);
        fclose(out);
    }
    json_decref(status);
    return text;
}

static struct http_answer judge_health(void)
{
    const char *fault = health_find_fault();
    char *text;
    return (struct http_answer){fault ? 503 : 200, PLAIN_TEXT,
                                asprintf(&text, "%s\n", fault ?: "ok") < 0 ? NULL : text};
}

static struct http_answer answer(struct resp_string path)
{
    if (resp_is(path, "/metrics"))
        return (struct http_answer){200, "text/plain; version=0.0.4; charset=utf-8",
                                    write_metrics()};
    if (resp_is(path, "/health"))
        return judge_health();
    return (struct http_answer){404, PLAIN_TEXT, strdup("There are /metrics and /health.\n")};
}

struct endpoint *metrics_site_init(void)
{
    static const struct conf_pool settings = {.client_timeout = 10, .keep_alive = 75};
    static struct http_site site = {.settings = &settings, .answer = answer};
    static struct endpoint endpoint;
    connection_init_endpoint(&endpoint, &http_session_protocol, NULL);
    endpoint.site = &site;
    endpoint.most_connections = MOST_CONNECTIONS;
    return &endpoint;
}
