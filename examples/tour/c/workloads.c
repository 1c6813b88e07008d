#include "workloads.h"

#include <stdio.h>

#include "values.h"

static kh_types_target_t namesake(kh_object map, const char *api_version, const char *kind) {
    return (kh_types_target_t){kh_string(api_version), kh_string(kind), kh_target(map).key};
}

kh_outcome scale(kh_object map) {
    kh_types_target_t deployment = namesake(map, "apps/v1", "Deployment");
    kh_objects_own_object_t written;
    kh_types_problem_t problem;
    const char *pod_spec = kh_json("{'containers': [{'name': 'app', 'image': 'web:2'}]}");
    const char *upgrade = kh_json("{'spec': {'template': {'spec': %s}}}", pod_spec);
    if (!kh_writes_strategic_merge_patch(&deployment, KH_STR(upgrade), NO_OPTIONS, &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_objects_object_drop_own(written);
    if (!kh_scale(deployment, 3, &problem)) {
        return kh_fail(&problem);
    }
    const char *growth = kh_json("{'spec': {'replicas': 4}}");
    const char *options = kh_json("{'subresource': 'scale'}");
    if (!kh_writes_merge_patch(&deployment, KH_STR(growth), KH_STR(options), &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_objects_object_drop_own(written);

    bindings_string_t current;
    if (!kh_subresources_get(&deployment, KH_STR("scale"), &current, &problem)) {
        return kh_fail(&problem);
    }
    puts(kh_json("{'replicas': %s}", or_null(kh_json_at(kh_take(&current), "/spec/replicas"))));
    return KH_OK;
}

kh_outcome retire(kh_object map) {
    kh_types_target_t deployment = namesake(map, "apps/v1", "Deployment");
    const char *options = kh_json("{'foreground': true, 'gracePeriodSeconds': 7}");
    kh_types_problem_t problem;
    return kh_writes_delete(&deployment, KH_STR(options), &problem) ? KH_OK : kh_fail(&problem);
}

kh_outcome drain(kh_object map) {
    kh_types_key_t pod = kh_target(map).key;
    kh_subresources_pod_log_t log;
    kh_types_problem_t problem;
    if (!kh_subresources_read_log(&pod, KH_STR(kh_json("{'container': 'app', 'tailLines': 10}")), &log, &problem)) {
        return kh_fail(&problem);
    }
    puts(kh_json("{'log': %s, 'truncated': %s}", kh_quote(kh_take(&log.text)), boolean(log.truncated)));
    return kh_evict(pod, "{}", &problem) ? KH_OK : kh_fail(&problem);
}

static kh_outcome may_get_pods(const char *user, const char **allowed) {
    const char *spec =
        kh_json("{'user': %s, 'resourceAttributes': {'verb': 'get', 'resource': 'pods'}}", kh_quote(user));
    const char *review =
        kh_json("{'apiVersion': 'authorization.k8s.io/v1', 'kind': 'SubjectAccessReview', 'spec': %s}", spec);
    bindings_string_t answer;
    kh_types_problem_t problem;
    if (!kh_subresources_review(KH_STR(review), &answer, &problem)) {
        return kh_fail(&problem);
    }
    *allowed = or_null(kh_json_at(kh_take(&answer), "/status/allowed"));
    return KH_OK;
}

static kh_outcome approve(const char *name) {
    const char *api_version = "certificates.k8s.io/v1";
    const char *kind = "CertificateSigningRequest";
    kh_types_target_t csr = {kh_string(api_version), kh_string(kind), {.name = kh_string(name)}};
    const char *approved = kh_json("{'apiVersion': '%s', 'kind': '%s', 'metadata': {'name': %s}, "
                                   "'status': {'conditions': [{'type': 'Approved', 'status': 'True'}]}}",
                                   api_version, kind, kh_quote(name));
    bindings_string_t answer;
    kh_types_problem_t problem;
    if (!kh_subresources_update(&csr, KH_STR("approval"), KH_STR(approved), NO_OPTIONS, &answer, &problem)) {
        return kh_fail(&problem);
    }
    bindings_string_free(&answer);
    return KH_OK;
}

kh_outcome authorize(kh_object map) {
    kh_types_target_t account = namesake(map, "v1", "ServiceAccount");
    const char *request = kh_json("{'spec': {'audiences': ['tour']}}");
    const char *token = NULL;
    bindings_string_t answer;
    kh_types_problem_t problem;
    if (!kh_token(account.key, "{}", &token, &problem) ||
        !kh_subresources_create(&account, KH_STR("token"), KH_STR(request), NO_OPTIONS, &answer, &problem)) {
        return kh_fail(&problem);
    }
    const char *created = or_null(kh_json_at(kh_take(&answer), "/kind"));
    const char *allowed = NULL;
    TRY(may_get_pods(kh_name(map), &allowed));
    TRY(approve(kh_name(map)));
    puts(kh_json("{'hasToken': %s, 'created': %s, 'allowed': %s}", boolean(*token), created, allowed));
    return KH_OK;
}
