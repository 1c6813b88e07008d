#include "subscriptions.h"

#include <stdio.h>

#include "values.h"

static bool may_watch(const kh_subscriptions_served_kind_t *kind) {
    for (size_t index = 0; index < kind->granted.len; index++) {
        if (is(kind->granted.ptr[index], "watch")) {
            return true;
        }
    }
    return false;
}

kh_outcome list_subscriptions(void) {
    kh_subscriptions_list_subscription_info_t current;
    kh_subscriptions_current(&current);
    for (size_t index = 0; index < current.len; index++) {
        kh_subscriptions_subscription_info_t *own = &current.ptr[index];
        const char *plural = own->plural.is_some ? kh_text(own->plural.val) : NULL;
        const char *namespaced = own->namespaced.is_some ? boolean(own->namespaced.val) : "null";
        kh_types_key_t web = {.namespace_ = {.is_some = true, .val = *KH_STR("shop")}, .name = *KH_STR("web")};
        const char *coverage =
            kh_json("[%s, %s, %s]", boolean(kh_coverage_may_watch(&own->api_version, &own->kind)),
                    boolean(kh_coverage_covers(&own->name, &web)), boolean(kh_coverage_delivers_adds(&own->name)));
        puts(kh_json("{'name': %s, 'apiVersion': %s, 'kind': %s, 'plural': %s, 'namespaced': %s, 'finalizer': %s, "
                     "'dynamic': %s, 'coverage': %s}",
                     kh_quote(kh_text(own->name)), kh_quote(kh_text(own->api_version)), kh_quote(kh_text(own->kind)),
                     kh_quote(plural), namespaced, boolean(own->finalizer), boolean(own->dynamic), coverage));
    }
    kh_subscriptions_list_subscription_info_free(&current);
    return KH_OK;
}

kh_outcome follow(kh_object map) {
    kh_subscriptions_list_served_kind_t kinds;
    kh_types_problem_t problem;
    if (!kh_subscriptions_kinds(&kinds, &problem)) {
        return kh_fail(&problem);
    }
    bool is_ok = true;
    for (size_t index = 0; is_ok && index < kinds.len; index++) {
        const kh_subscriptions_served_kind_t *kind = &kinds.ptr[index];
        if (may_watch(kind)) {
            const char *plural = kh_quote(kh_text(kind->plural));
            puts(kh_json("{'following': %s, 'namespaced': %s}", plural, boolean(kind->namespaced)));
            const char *accounts = kh_json("{'name': 'accounts', 'apiVersion': %s, 'kind': %s}",
                                           kh_quote(kh_text(kind->api_version)), kh_quote(kh_text(kind->kind)));
            is_ok = kh_subscriptions_subscribe(KH_STR(accounts), true, &problem);
        }
    }
    kh_subscriptions_list_served_kind_free(&kinds);
    kh_types_key_t key = kh_target(map).key;
    is_ok = is_ok && kh_subscriptions_admit(KH_STR("accounts"), &(kh_subscriptions_list_key_t){&key, 1}, &problem);
    return is_ok ? KH_OK : kh_fail(&problem);
}

kh_outcome dismiss(kh_object map) {
    kh_types_key_t key = kh_target(map).key;
    kh_subscriptions_list_key_t keys = {&key, 1};
    kh_types_problem_t problem;
    return kh_subscriptions_dismiss(KH_STR("accounts"), &keys, &problem) ? KH_OK : kh_fail(&problem);
}

kh_outcome unfollow(void) {
    kh_types_problem_t problem;
    return kh_subscriptions_unsubscribe(KH_STR("accounts"), &problem) ? KH_OK : kh_fail(&problem);
}
