# Prometheus alert rules for kubehook. List this file under `rule_files`, or set the chart's `prometheusRule.enabled`.
#
# Every query selects the scrape jobs whose name has `kubehook` in it. The chart replaces that matcher with one for its
# release. Without the chart, name your job so, or replace the matcher yourself.
groups:
  - name: kubehook.hosts
    rules:
      - alert: KubehookAbsent
        expr: absent(up{job=~".*kubehook.*"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No kubehook host is up.
          description: Prometheus can scrape no host. If none runs, events are not handled, and its webhooks fail.
      - alert: KubehookHostDown
        expr: up{job=~".*kubehook.*"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A kubehook host is down.
          description: Prometheus cannot scrape {{ $labels.instance }}. Look at its log, and at its memory limit.
      - alert: KubehookHostNotReady
        expr: kubehook_ready{job=~".*kubehook.*"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A kubehook host is not ready.
          description: The host at {{ $labels.instance }} is not ready. Its /readyz says why.
      - alert: KubehookNoLeader
        expr: max by (namespace, job, name) (leader_election_master_status{job=~".*kubehook.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No kubehook host leads.
          description: No host holds the Lease {{ $labels.name }}, so its plugins get no events. Run `kubehook status`.
      - alert: KubehookInformerStale
        expr: max by (namespace, job, resource) (kubehook_informer_since_contact_seconds{job=~".*kubehook.*"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A kubehook cache is out of date.
          description: >-
            The watch of {{ $labels.resource }} has had no answer for {{ $value | humanizeDuration }}.
            Check the API server, and the host's RBAC rules.
      - alert: KubehookCheckpointBehind
        expr: max by (namespace, job) (kubehook_checkpoint_age_seconds{job=~".*kubehook.*"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: kubehook is not saving its progress.
          description: >-
            Progress has been unsaved for {{ $value | humanizeDuration }}, and a restart would repeat it.
            `kubehook status` shows the error.

  - name: kubehook.plugins
    rules:
      - alert: KubehookPluginUnhealthy
        expr: min by (namespace, job, plugin) (kubehook_plugin_healthy{job=~".*kubehook.*"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin is unhealthy.
          description: >-
            The plugin {{ $labels.plugin }} is not working, or its newest version has not taken effect.
            `kubehook status` says why.
      - alert: KubehookQueueSlow
        expr: |-
          sum by (namespace, job, name) (rate(workqueue_queue_duration_seconds_sum{job=~".*kubehook.*"}[5m]))
            / sum by (namespace, job, name) (rate(workqueue_queue_duration_seconds_count{job=~".*kubehook.*"}[5m])) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin is falling behind.
          description: Events wait {{ $value | humanizeDuration }} on average for the plugin {{ $labels.name }}.
      - alert: KubehookEventsDropped
        expr: sum by (namespace, job, plugin) (increase(kubehook_plugin_dropped_events_total{job=~".*kubehook.*"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin has missed objects.
          description: >-
            The queue of {{ $labels.plugin }} was full, and objects came and went unseen.
            Raise its `limits.queue`, or make it faster.
      - alert: KubehookObjectsFailing
        expr: sum by (namespace, job, plugin) (kubehook_plugin_failing_objects{job=~".*kubehook.*"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin keeps failing on some objects.
          description: The plugin {{ $labels.plugin }} is retrying {{ $value }} objects. `kubehook status` names them.
      - alert: KubehookObjectsGivenUp
        expr: sum by (namespace, job, plugin) (kubehook_plugin_given_up_objects{job=~".*kubehook.*"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin has failed permanently on some objects.
          description: The plugin {{ $labels.plugin }} does not retry {{ $value }} objects. `kubehook status` names them.
      - alert: KubehookFinalizersUnhandled
        expr: max by (namespace, job, plugin) (kubehook_plugin_unhandled_objects{job=~".*kubehook.*"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects have a finalizer that their plugin does not handle.
          description: >-
            The settings of {{ $labels.plugin }} leave out objects that have its finalizer, so their deletion would hang.
            `kubehook status` names them.
      - alert: KubehookFinalizersLeft
        expr: max by (namespace, job) (kubehook_left_finalizers{job=~".*kubehook.*"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects have the finalizer of a removed plugin or subscription.
          description: Their deletion would hang. `kubehook status` names them, and `kubehook release` removes the finalizer.

  - name: kubehook.admission
    rules:
      - alert: KubehookAdmissionUnavailable
        expr: max by (namespace, job) (kubehook_admission_ready{job=~".*kubehook.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No kubehook host can answer admission reviews.
          description: Requests follow each webhook's failurePolicy. `kubehook admission remove` lets them all pass.
      - alert: KubehookAdmissionUnhealthy
        expr: min by (namespace, job) (kubehook_admission_healthy{job=~".*kubehook.*"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: kubehook's webhooks differ from its settings.
          description: Policies may not be enforced. `kubehook status` says why.
      - alert: KubehookAdmissionErrors
        expr: |-
          sum by (namespace, job, plugin) (rate(kubehook_admission_reviews_total{job=~".*kubehook.*", decision="error"}[5m]))
            / sum by (namespace, job, plugin) (rate(kubehook_admission_reviews_total{job=~".*kubehook.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A kubehook plugin fails at admission.
          description: >-
            The plugin {{ $labels.plugin }} cannot evaluate {{ $value | humanizePercentage }} of its requests, which then
            follow its failurePolicy. The log has the error.
      - alert: KubehookAdmissionCertificateExpiring
        expr: |-
          min by (namespace, job) (kubehook_admission_certificate_expiration_timestamp_seconds{job=~".*kubehook.*"})
            - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of kubehook's webhooks expires within 30 days.
          description: The leader should have replaced it 120 days before its end. Check that it may patch the admission Secret.
