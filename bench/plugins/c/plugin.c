// Checks every container's image, and prints its tally after each `every` events.
#include <kubehook.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char allowed[] = "\"registry.example.com/";
static unsigned long every, events, denied;

const char *plugin_manifest(void) {
    return kh_json("{'name': 'image-check', 'subscriptions': [{'apiVersion': 'v1', 'kind': 'Pod'}]}");
}

kh_outcome plugin_init(const char *config) {
    kh_outcome failure = KH_CHECK_CONFIG(config, "every");
    if (failure) {
        return failure;
    }
    const char *number = kh_json_at(config, "/every");
    every = number ? strtoul(number, NULL, 10) : 0;
    return every ? KH_OK : kh_permanent("`every` must be 1 or more");
}

kh_outcome plugin_on_change(kh_event event, kh_object pod) {
    (void)event;
    const char *images = kh_field(pod, "/spec/containers/*/image");
    const char *image = kh_json_at(images, "/0");
    for (size_t next = 1; image; next++) {
        denied += strncmp(image, allowed, strlen(allowed)) != 0;
        image = kh_json_at(images, kh_format("/%zu", next));
    }
    if (++events % every == 0) {
        printf("%lu %lu\n", events, denied);
    }
    return KH_OK;
}
