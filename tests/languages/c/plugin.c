// Runs what is particular to C: the quirk that a Pod is named after.
#include <kubehook.h>
#include <stdio.h>
#include <string.h>

const char *plugin_manifest(void) {
    return kh_json("{'name': 'quirks', 'subscriptions': [{'apiVersion': 'v1', 'kind': 'Pod', 'events': ['add']}, "
                   "{'apiVersion': 'v1', 'kind': 'Service'}, {'apiVersion': 'v1', 'kind': 'ConfigMap'}, "
                   "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'name': 'labelled', 'labelSelector': 'team'}]}");
}

kh_outcome plugin_init(const char *config) {
    return KH_CHECK_CONFIG(config, "port", "thé");
}

// Reads a part that the answer to a write lacks, since the plugin has no grant to get it.
static kh_outcome misread(kh_object pod) {
    const char *account = kh_json("{'apiVersion': 'v1', 'kind': 'ServiceAccount', "
                                  "'metadata': {'namespace': 'default', 'name': 'robot'}}");
    kh_objects_own_object_t written;
    kh_types_problem_t problem;
    if (!kh_writes_apply(KH_STR(account), KH_STR("{}"), &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_object partial = kh_objects_borrow_object(written);
    const char *part = kh_annotation(pod, "part");
    if (!part) {
        kh_generation(partial);
    } else if (strcmp(part, "condition") == 0) {
        kh_condition(partial, "Ready");
    } else {
        kh_owned_by(partial, pod);
    }
    kh_objects_object_drop_own(written);
    return KH_OK;
}

static void print_result(bool is_done, kh_types_problem_t *problem) {
    if (is_done) {
        puts("done");
        return;
    }
    puts(kh_text(problem->reason));
    kh_types_problem_free(problem);
}

static void write_in_every_way(kh_object pod) {
    kh_types_target_t target = kh_target(pod);
    kh_types_target_t namespace = {kh_string("v1"), kh_string("Namespace"), {.name = kh_string("default")}};
    bindings_string_t *empty = KH_STR("{}");
    kh_objects_own_object_t written;
    bindings_string_t answer;
    kh_types_problem_t problem;
    print_result(kh_writes_strategic_merge_patch(&target, empty, empty, &written, &problem), &problem);
    print_result(kh_set_condition(pod, "Seen", "True", "Seen", NULL, NULL, &problem), &problem);
    print_result(kh_subresources_update(&namespace, KH_STR("finalize"), empty, empty, &answer, &problem), &problem);
    print_result(kh_evict(target.key, "{}", &problem), &problem);
}

static void print_edit(const char *json) {
    printf("gives %s\n", json ? json : "NULL");
}

static void edit_json(void) {
    const char *json = kh_json("{'a': [1, {'b': null}], 'c': { }}");
    const char *set[] = {"/a/0", "/a/-", "/a/1/b/x", "/c/~0~1\"", "/d/-/e", "", "/a/2", "/a/0/x", "a"};
    for (size_t index = 0; index < sizeof set / sizeof *set; index++) {
        print_edit(kh_json_set(json, set[index], "7"));
    }
    print_edit(kh_json_set("[]", "/0", "7"));
    const char *removed[] = {"/a/0", "/a/1", "/a/1/b", "/c", "/c/x/y"};
    for (size_t index = 0; index < sizeof removed / sizeof *removed; index++) {
        print_edit(kh_json_remove(json, removed[index]));
    }
}

static kh_outcome on_pod(kh_event event, kh_object pod) {
    (void)event;
    const char *quirk = kh_name(pod);
    if (strcmp(quirk, "edits") == 0) {
        edit_json();
        return KH_OK;
    }
    if (strcmp(quirk, "owners") == 0) {
        const char *controller = kh_json_at(kh_controller(pod), "/name");
        puts(kh_json("{'controller': %s, 'reference': %s}", controller, kh_owner_reference(pod, false)));
        return kh_as_permanent(kh_as_retry(KH_OK));
    }
    kh_outcome failure = misread(pod);
    if (failure) {
        return failure;
    }
    if (strcmp(quirk, "write") == 0) {
        write_in_every_way(pod);
    } else if (strcmp(quirk, "retry") == 0) {
        return kh_as_retry(kh_check_reads());
    } else if (strcmp(quirk, "other-failure") == 0) {
        return kh_retry("something else");
    }
    return KH_OK;
}

static kh_outcome on_map(kh_event event, kh_object map) {
    (void)event;
    printf("by kind: %s, Pod spec: %s\n", kh_name(map), kh_quote(kh_pod_spec(map)));
    return KH_OK;
}

static kh_outcome on_labelled(kh_event event, kh_object map) {
    (void)event;
    printf("by subscription: %s\n", kh_name(map));
    return KH_OK;
}

kh_outcome plugin_on_change(kh_event event, kh_object object) {
    return KH_DISPATCH(event, object, {"Pod", on_pod}, {"ConfigMap", on_map}, {"labelled", on_labelled});
}

kh_outcome plugin_on_mutate(kh_event event, kh_object object, const char **json) {
    (void)event;
    *json = kh_json_set(*json, "/data/text", kh_annotation(object, "value"));
    return KH_OK;
}
