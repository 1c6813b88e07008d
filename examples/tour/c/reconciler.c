#include "reconciler.h"

#include <stdio.h>

#include "values.h"

struct pods {
    const char *descriptions;
    unsigned owned;
};

static void add_pod(struct pods *pods, kh_object pod, kh_object deployment) {
    bool is_owned = kh_owned_by(pod, deployment);
    const char *controller = or_null(kh_json_at(kh_controller(pod), "/name"));
    const char *description =
        kh_json("{'name': %s, 'owned': %s, 'controller': %s}", kh_quote(kh_name(pod)), boolean(is_owned), controller);
    pods->descriptions = append(pods->descriptions, description);
    pods->owned += is_owned;
}

static kh_outcome list_pods(kh_object deployment, struct pods *pods) {
    const char *selection = kh_json("{'namespace': %s}", kh_quote(kh_namespace(deployment)));
    const char *next = NULL;
    do {
        kh_reads_page_t page;
        kh_types_problem_t problem;
        if (!kh_reads_cached_page(KH_STR("pods"), KH_STR(selection), next ? KH_STR(next) : NULL, &page, &problem)) {
            return kh_fail(&problem);
        }
        for (size_t index = 0; index < page.objects.len; index++) {
            add_pod(pods, kh_objects_borrow_object(page.objects.ptr[index]), deployment);
            kh_objects_object_drop_own(page.objects.ptr[index]);
        }
        next = page.next.is_some ? kh_text(page.next.val) : NULL;
        kh_reads_page_free(&page);
    } while (next);
    return KH_OK;
}

static kh_outcome selector_of(kh_object deployment, const char **selector) {
    bindings_string_t text;
    bindings_string_t error;
    if (!kh_notations_selector_text(KH_STR(or_null(kh_field(deployment, "/spec/selector"))), &text, &error)) {
        return kh_permanent("%s", kh_take(&error));
    }
    *selector = kh_take(&text);
    return KH_OK;
}

kh_outcome reconcile(kh_event event, kh_object deployment) {
    struct pods pods = {.descriptions = ""};
    const char *selector = NULL;
    TRY(list_pods(deployment, &pods));
    TRY(selector_of(deployment, &selector));

    bool has_changed = false;
    kh_types_problem_t problem;
    if (!kh_set_condition(deployment, "Counted", "True", "PodsListed", "thé", &has_changed, &problem)) {
        return kh_fail(&problem);
    }
    const char *status = kh_json("{'replicas': %u}", pods.owned);
    if (pods.owned > 0 && !kh_writes_merge_status(deployment, KH_STR(status), &(bool){false}, &problem)) {
        return kh_fail(&problem);
    }
    puts(kh_json("{'reconciled': %s, 'cause': %s, 'generation': %llu, 'condition': %s, 'podSpec': %s, 'selector': %s, "
                 "'pods': [%s], 'changed': %s}",
                 kh_quote(kh_name(deployment)), kh_quote(cause_of(event)), kh_generation(deployment),
                 or_null(kh_condition(deployment, "Counted")), or_null(kh_pod_spec(deployment)), kh_quote(selector),
                 pods.descriptions, boolean(has_changed)));
    return KH_OK;
}
