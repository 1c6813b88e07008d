# Unit tests of deploy/chart/files/alerts.yaml, for `promcheck alerts`. A series has one sample a minute, and `firing`
# lists every alert that fires at a time.
- name: a healthy leader and its standby raise nothing, and other jobs are ignored
  series:
    - up{job="kubehook", instance="a"} 1x60
    - up{job="kubehook", instance="b"} 1x60
    - kubehook_ready{job="kubehook", instance="a"} 1x60
    - leader_election_master_status{job="kubehook", instance="a", name="kubehook"} 1x60
    - leader_election_master_status{job="kubehook", instance="b", name="kubehook"} 0x60
    - kubehook_informer_since_contact_seconds{job="kubehook", resource="pods"} 60x60
    - kubehook_checkpoint_age_seconds{job="kubehook"} 1x60
    - kubehook_plugin_healthy{job="kubehook", plugin="ttl"} 1x60
    - kubehook_plugin_dropped_events_total{job="kubehook", plugin="ttl"} 5x60
    - kubehook_plugin_failing_objects{job="kubehook", plugin="ttl"} 0x60
    - kubehook_plugin_given_up_objects{job="kubehook", plugin="ttl"} 0x60
    - kubehook_plugin_unhandled_objects{job="kubehook", plugin="ttl"} 0x60
    - kubehook_left_finalizers{job="kubehook"} 0x60
    - workqueue_queue_duration_seconds_sum{job="kubehook", name="idle"} 7x60
    - workqueue_queue_duration_seconds_count{job="kubehook", name="idle"} 3x60
    - kubehook_admission_ready{job="kubehook"} 1x60
    - kubehook_admission_healthy{job="kubehook"} 1x60
    - kubehook_admission_reviews_total{job="kubehook", plugin="cel", decision="error"} 0+1x60
    - kubehook_admission_reviews_total{job="kubehook", plugin="cel", decision="refused"} 0+99x60
    - kubehook_admission_certificate_expiration_timestamp_seconds{job="kubehook"} 10368000x60
    - up{job="scheduler"} 0x60
    - leader_election_master_status{job="scheduler", name="scheduler"} 0x60
    - workqueue_queue_duration_seconds_sum{job="scheduler", name="pods"} 0+900x60
    - workqueue_queue_duration_seconds_count{job="scheduler", name="pods"} 0+1x60
  firing: {60m: []}

- name: one host goes down, and then the other
  series:
    - up{job="kubehook", instance="a"} 0x30
    - up{job="kubehook", instance="b"} 1x19 0x10
  firing:
    9m: []
    10m: ['KubehookHostDown{job="kubehook", instance="a"}']
    25m: ['KubehookHostDown{job="kubehook", instance="a"}', KubehookAbsent]

- name: no host is a target
  firing: {4m: [], 5m: [KubehookAbsent]}

- name: a failover is quiet, and a shard with no leader is not
  series:
    - up{job="kubehook"} 1x10
    - leader_election_master_status{job="kubehook", instance="a", name="kubehook-0-of-2"} 1 0x9
    - leader_election_master_status{job="kubehook", instance="b", name="kubehook-0-of-2"} 0 0 1x8
    - leader_election_master_status{job="kubehook", instance="c", name="kubehook-1-of-2"} 1x4 0x5
  firing:
    3m: []
    7m: ['KubehookNoLeader{job="kubehook", name="kubehook-1-of-2"}']

- name: a plugin does not load on one host
  series:
    - up{job="kubehook"} 1x20
    - kubehook_ready{job="kubehook", instance="a"} 0x20
    - kubehook_plugin_healthy{job="kubehook", instance="a", plugin="ttl"} 0x20
    - kubehook_plugin_healthy{job="kubehook", instance="b", plugin="ttl"} 1x20
  firing:
    9m: []
    15m: ['KubehookPluginUnhealthy{job="kubehook", plugin="ttl"}', 'KubehookHostNotReady{job="kubehook", instance="a"}']

- name: the API server stops answering
  series:
    - up{job="kubehook"} 1x20
    - kubehook_informer_since_contact_seconds{job="kubehook", resource="pods"} 0+60x20
    - kubehook_checkpoint_age_seconds{job="kubehook"} 0+60x20
  firing:
    6m: []
    11m: ['KubehookInformerStale{job="kubehook", resource="pods"}', 'KubehookCheckpointBehind{job="kubehook"}']

- name: a plugin falls behind, and its queue overflows once
  series:
    - up{job="kubehook"} 1x100
    - workqueue_queue_duration_seconds_sum{job="kubehook", name="notify"} 0+900x30
    - workqueue_queue_duration_seconds_count{job="kubehook", name="notify"} 0+10x30
    - kubehook_plugin_dropped_events_total{job="kubehook", plugin="notify"} 0x19 4x80
  firing:
    10m: []
    20m: ['KubehookQueueSlow{job="kubehook", name="notify"}', 'KubehookEventsDropped{job="kubehook", plugin="notify"}']
    90m: []

- name: objects fail, and finalizers are left
  series:
    - up{job="kubehook"} 1x30
    - kubehook_plugin_failing_objects{job="kubehook", plugin="brief"} 1x19 0x10
    - kubehook_plugin_failing_objects{job="kubehook", plugin="mirror"} 2x30
    - kubehook_plugin_given_up_objects{job="kubehook", plugin="ttl"} 1x30
    - kubehook_plugin_unhandled_objects{job="kubehook", plugin="operator"} 1x30
    - kubehook_left_finalizers{job="kubehook"} 3x30
  firing:
    14m: []
    30m:
      - KubehookObjectsFailing{job="kubehook", plugin="mirror"}
      - KubehookObjectsGivenUp{job="kubehook", plugin="ttl"}
      - KubehookFinalizersUnhandled{job="kubehook", plugin="operator"}
      - KubehookFinalizersLeft{job="kubehook"}

- name: admission is unavailable only when no replica answers
  series:
    - up{job="kubehook"} 1x10
    - kubehook_admission_ready{job="kubehook", instance="a"} 0x10
    - kubehook_admission_ready{job="kubehook", instance="b"} 1x5 0x4
  firing:
    5m: []
    8m: ['KubehookAdmissionUnavailable{job="kubehook"}']

- name: webhooks are out of date, reviews fail, and the certificate has 29 days left
  series:
    - up{job="kubehook"} 1x20
    - kubehook_admission_healthy{job="kubehook"} 0x20
    - kubehook_admission_reviews_total{job="kubehook", plugin="cel", decision="error"} 0+10x20
    - kubehook_admission_reviews_total{job="kubehook", plugin="cel", decision="allowed"} 0+90x20
    - kubehook_admission_certificate_expiration_timestamp_seconds{job="kubehook"} 2505600x20
  firing:
    9m: []
    15m:
      - KubehookAdmissionUnhealthy{job="kubehook"}
      - KubehookAdmissionErrors{job="kubehook", plugin="cel"}
      - KubehookAdmissionCertificateExpiring{job="kubehook"}
