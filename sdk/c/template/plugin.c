// Reports each Deployment that does not say who owns it.
#include <kubehook.h>
#include <string.h>

static char *label;

const char *plugin_manifest(void) {
    return kh_json("{'name': 'plugin-name', 'subscriptions': [{'apiVersion': 'apps/v1', 'kind': 'Deployment'}]}");
}

kh_outcome plugin_init(const char *config) {
    kh_outcome failure = KH_CHECK_CONFIG(config, "label");
    if (failure) {
        return failure;
    }
    const char *chosen = kh_json_at(config, "/label");
    const char *text = chosen ? kh_unquote(chosen) : "owner";
    if (!text) {
        return kh_permanent("`label` must be a string");
    }
    label = strdup(text);
    return KH_OK;
}

// Add, update and resync all come here, unless their own functions are defined.
kh_outcome plugin_on_change(kh_event event, kh_object deployment) {
    if (!kh_label(deployment, label)) {
        const char *message = kh_quote(kh_format("no `%s` label", label));
        kh_report(event, kh_json("{'rule': 'owner-label', 'result': 'fail', 'message': %s}", message));
    }
    return KH_OK;
}
