#include "daemon/runtimes/http/warm_up.h"

#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/applications.h"
#include "daemon/runtimes/http/url_request.h"
#include "ipc/http_frame.h"

#include <strings.h>

static struct http_frame_response response; /* its status is 0 until it has come */

static bool take_part(const char *bytes, size_t size, bool is_urgent)
{
    (void)is_urgent;
    if (!response.status)
        http_frame_read_response(bytes, size, &response);
    return true;
}

static bool request(const struct job_type *application, const struct conf *conf,
                    const struct conf_plugin *section, const char *url)
{
    static const struct job_courier courier = {.send_part = take_part};
    struct buffer payload = {0}, reply = {0};
    url_request_write(&payload, url, "brood warm_up");
    struct job job = {.args = &(struct resp_string){payload.data, buffer_size(&payload)},
                      .arg_count = 1,
                      .reply.out = &reply,
                      .courier = &courier};
    response.status = 0;
    application->run(&job, application->context);
    take_part(buffer_bytes(&reply), buffer_size(&reply), false);

    if (job.has_failed)
        build_fail("%s:%u: the warm_up request for %s failed: %.*s", conf->path, section->line, url,
                   (int)job_failure(&job).size, job_failure(&job).bytes);
    else if (response.status >= 400)
        build_fail("%s:%u: the warm_up request for %s got the status %u", conf->path, section->line,
                   url, response.status);
    buffer_free(&payload);
    buffer_free(&reply);
    return !build_failure();
}

/* That of the first pool which serves the section. */
static const char *script_name_of(const struct conf *conf, const struct conf_plugin *section)
{
    for (size_t i = 0; i < conf->pool_count; i++)
        if (conf->pools[i].application &&
            strcasecmp(conf->pools[i].application, section->name) == 0)
            return conf->pools[i].script_name;
    return NULL;
}

bool warm_up_request(const struct conf *conf, const struct conf_plugin *section, const char *url)
{
    const struct job_type *application =
        applications_mount(section->name, script_name_of(conf, section));
    if (!application)
        return build_fail("%s:%u: the section \"%s\" has a warm_up, but is no application",
                          conf->path, section->line, section->name);
    return request(application, conf, section, url);
}
