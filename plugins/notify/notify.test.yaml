settings:
  config: {cooldown: 1h}
  configFrom: {url: {env: WEBHOOK}}
  allow: {http: ["https://hooks.example.com"]}
env: {WEBHOOK: "https://hooks.example.com/T0/password\n"}

tests:
  - name: a crash loop is posted as JSON
    settings: {config: {cluster: prod}}
    objects:
      - &healthy
        apiVersion: v1
        kind: Pod
        metadata: {namespace: shop, name: web}
        spec: {containers: [{name: app, image: app}]}
        status:
          containerStatuses:
            - &running {name: app, image: app, imageID: "", ready: true, restartCount: 4, state: {running: {}}}
    steps:
      - expect: {requests: []}
      - patch: &crash
          apiVersion: v1
          kind: Pod
          metadata: {namespace: shop, name: web}
          status: &looping
            containerStatuses:
              - &backing-off
                <<: *running
                ready: false
                state: {waiting: {reason: CrashLoopBackOff}}
                lastState: {terminated: {exitCode: 137, reason: OOMKilled}}
      - expect:
          requests:
            - method: POST
              url: https://hooks.example.com/T0/password
              headers: {content-type: application/json}
              body:
                event: crash-loop
                message: "Pod shop/web is crash-looping: container app, exit code 137 (OOMKilled), restart count 4"
                kind: Pod
                namespace: shop
                name: web
                uid: ...
                container: app
                reason: OOMKilled
                incident: {$contains: crash-loop/shop/}
                cluster: prod
          metrics: [{name: posts_total, labels: {event: crash-loop}, value: 1}]

  - name: an init container counts, and other reasons to wait do not
    objects:
      - <<: *healthy
        spec: {containers: [{name: app, image: app}], initContainers: [{name: migrate, image: app}]}
        status:
          containerStatuses: [{<<: *backing-off, state: {waiting: {reason: PodInitializing}}}]
    steps:
      - expect: {requests: []}
      - patch: {<<: *crash, status: {initContainerStatuses: [{<<: *backing-off, name: migrate}]}}
      - expect: {requests: [{body: {container: migrate}}]}

  - name: the turns of one loop, a resync and a reload are one post
    objects: [&crashing {<<: *healthy, status: *looping}]
    steps:
      - patch: &recover {<<: *crash, status: {containerStatuses: [*running]}}
      - patch: *crash
      - resync
      - reload
      - expect: &posted {requests: [POST https://hooks.example.com/T0/password]}

  - name: an incident lasts as long as the loop, and a new one begins after a quiet cooldown
    objects: [*crashing]
    steps:
      - advance: 5h
      - resync
      - expect: *posted
      - patch: *recover
      - advance: 59m
      - patch: *crash
      - expect: {requests: []}
      - patch: *recover
      - advance: 61m
      - patch: *crash
      - expect: *posted

  - name: an open incident is not posted again after a restart, a failover or a long crash
    objects: [*crashing]
    steps:
      - restart
      - failover
      - advance: 2s
      - crash
      - advance: 3h
      - start
      - expect: *posted

  - name: a loop that began while the host was down is posted
    objects: [*healthy]
    steps:
      - stop
      - patch: *crash
      - start
      - expect: *posted

  - name: the Pods of one controller are one post
    objects:
      - &replicas
        apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {namespace: shop, name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
      - &web-1
        <<: *crashing
        metadata:
          namespace: shop
          name: web-1
          ownerReferences: &owned [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
    steps:
      - apply: &web-2 {<<: *crashing, metadata: {namespace: shop, name: web-2, ownerReferences: *owned}}
      - apply: {<<: *crashing, metadata: {namespace: shop, name: loner}}
      - expect: {requests: [{body: {name: web-1}}, {body: {name: loner}}]}

  - name: Pods of one controller that crash during a slow post are one post
    objects: [*replicas, *web-1, *web-2]
    steps:
      - reply: {delay: 4s}
      - advance: 1m
      - expect: {requests: [{body: {name: web-1}}], metrics: [{name: posts_total, value: 1}]}

  - name: a Pod that waited for another's post makes its own if that one is dropped, although it has recovered
    objects: [*replicas, *web-1, *web-2]
    steps:
      - reply: {status: 400, delay: 1s}
      - expect: {requests: [{body: {name: web-1}}], failures: [{message: answered 400, permanent: true}]}
      - patch: {<<: *recover, metadata: {namespace: shop, name: web-2}}
      - advance: 1m
      - expect: {requests: [{body: {name: web-2}}]}

  - name: a post that is stopped at the call's timeout holds its incident back for only a minute
    settings: {limits: {timeout: 2s}}
    objects: [*crashing]
    steps:
      - reply: {delay: 4s}
      - advance: 70s
      - expect: {requests: [{body: {name: web}}, {body: {name: web}}], failures: [{handler: add, permanent: false}]}

  - name: a slow post holds up no other incident
    objects: [{<<: *crashing, metadata: {namespace: shop, name: api}}, *crashing]
    steps:
      - reply: {status: 400, delay: 4s}
      - reply: {status: 422, delay: 1s}
      - expect: {failures: [{object: Pod/shop/web}, {object: Pod/shop/api}]}

  - name: a Job is posted when it fails, and for Slack its text is escaped
    settings: {config: {format: slack, cluster: prod}}
    objects:
      - &job
        apiVersion: batch/v1
        kind: Job
        metadata: {namespace: shop, name: backup}
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}
    steps:
      - patch:
          apiVersion: batch/v1
          kind: Job
          metadata: {namespace: shop, name: backup}
          status:
            startTime: "2020-01-01T00:00:00Z"
            conditions: [&failing {type: FailureTarget, status: "True", reason: DeadlineExceeded}]
      - expect: {requests: []}
      - patch:
          apiVersion: batch/v1
          kind: Job
          metadata: {namespace: shop, name: backup}
          status:
            conditions: [*failing, {<<: *failing, type: Failed, message: "<!channel> &\n<https://example.com|here>"}]
      - resync
      - expect:
          requests:
            - body:
                text: >-
                  [prod] Job shop/backup failed (DeadlineExceeded):
                  &lt;!channel&gt; &amp; &lt;https://example.com|here&gt;
                mrkdwn: false

  - name: a Job that failed long ago is not posted at the start
    objects:
      - <<: *job
        status:
          startTime: "2020-01-01T00:00:00Z"
          conditions: [*failing, {<<: *failing, type: Failed, lastTransitionTime: "2020-01-01T00:00:00Z"}]
    steps:
      - reload
      - expect: {requests: []}

  - name: a Job that failed just before the start is posted once, however long that takes
    objects:
      - <<: *job
        status: {conditions: [{<<: *failing, type: Failed, lastTransitionTime: "2029-12-31T23:00:30Z"}]}
    steps:
      - reply: {status: 429, headers: {retry-after: "120"}}
      - advance: 10m
      - expect:
          requests: [{body: {event: job-failed}}, {body: {event: job-failed}}]
          failures: [answered 429]
      - advance: 3h
      - resync
      - expect: {requests: []}

  - name: 5xx, a broken connection and a timeout are retried
    objects: [*crashing]
    steps:
      - reply: {status: 503}
      - reply: {error: connection reset}
      - reply: {delay: 1m}
      - advance: 1m
      - expect:
          failures:
            - {message: https://hooks.example.com answered 503, permanent: false}
            - {message: "a request to https://hooks.example.com failed: connection reset", permanent: false}
            - {message: https://hooks.example.com did not answer in time, permanent: false}
          requests: [{method: POST}, {method: POST}, {method: POST}, {method: POST}]
          metrics: [{name: posts_total, value: 1}]

  - name: Retry-After holds back every post
    objects: [*crashing]
    steps:
      - reply: {status: 429, headers: {retry-after: "30"}}
      - apply: {<<: *crashing, metadata: {namespace: shop, name: api}}
      - advance: 29s
      - expect: {requests: [{body: {name: web}}], failures: [answered 429, has asked for a pause]}
      - advance: 2m
      - expect: {requests: [{body: {name: web}}, {body: {name: api}}], anyOrder: true}

  - name: Retry-After holds back the posts of every instance
    objects: [{<<: *crashing, metadata: {namespace: shop, name: api}}, *crashing]
    steps:
      - reply: {status: 429, headers: {retry-after: "30"}, delay: 1s}
      - reply: {status: 500, delay: 2s}
      - advance: 20s
      - expect:
          requests: &both [{body: {name: api}}, {body: {name: web}}]
          failures: [answered 429, answered 500, has asked for a pause]
      - advance: 1m
      - expect: {requests: *both, anyOrder: true}

  - name: Retry-After on a success holds back nothing
    objects: [*crashing]
    steps:
      - reply: {status: 202, headers: {retry-after: "30"}}
      - apply: {<<: *crashing, metadata: {namespace: shop, name: api}}
      - expect: {requests: [{body: {name: web}}, {body: {name: api}}]}

  - name: a post is retried although its Pod has recovered
    objects: [*crashing]
    steps:
      - reply: {status: 404}
      - expect: &refused {<<: *posted, failures: [{message: answered 404, permanent: false}]}
      - patch: *recover
      - advance: 1m
      - expect: *posted

  - name: a post is retried although its object has gone, also after a restart
    objects: [*crashing]
    steps:
      - reply: {status: 404}
      - expect: *refused
      - stop
      - delete: Pod/shop/web
      - start
      - advance: 1m
      - expect: *posted

  - name: a Job that failed and went while the host was down is posted, and one that was posted is not
    objects: [&job {apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: hourly}}]
    steps:
      - stop
      - patch: &just-failed
          {<<: *job, status: {conditions: [{type: Failed, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}]}}
      - delete: Job/shop/hourly
      - advance: 1m
      - start
      - expect: *posted
      - apply: *just-failed
      - delete: Job/shop/hourly
      - expect: *posted

  - name: a Job that has gone waits for the post of another with its controller, and is posted if that one is dropped
    objects: [*replicas]
    steps:
      - stop
      - apply: {<<: *just-failed, metadata: {namespace: shop, name: first, ownerReferences: *owned}}
      - apply: {<<: *just-failed, metadata: {namespace: shop, name: second, ownerReferences: *owned}}
      - delete: Job/shop/first
      - delete: Job/shop/second
      - reply: {status: 400, delay: 1s}
      - start
      - advance: 1m
      - expect:
          requests: [{body: {name: first}}, {body: {name: second}}]
          failures: [{handler: delete, message: another call is posting its incident}, answered 400]

  - name: a post that the webhook calls malformed is not retried until the trouble is seen again
    objects: [*crashing]
    steps:
      - reply: {status: 400}
      - expect: {<<: *posted, failures: [{message: https://hooks.example.com answered 400, permanent: true}]}
      - patch: *recover
      - patch: *crash
      - expect: *posted

  - name: an origin that is not granted gets nothing
    settings: {allow: {http: ["https://other.example.com"]}}
    objects: [*crashing]
    steps:
      - expect:
          requests: []
          failures: [{message: "refused a request to https://hooks.example.com: see `allow.http`", permanent: false}]

  - name: bad settings do not load
    steps:
      - configure: {config: {cooldown: soon}}
      - expect: {failures: [{handler: load, message: "`cooldown` must be a duration", permanent: true}]}
      - configure: {config: {format: teams}}
      - expect: {failures: [{handler: load, message: "expected `json` or `slack`", permanent: true}]}
      - configure: {config: {url: hooks.example.com/T0/password}, configFrom: {}}
      - expect: {failures: [{handler: load, message: not a usable URL, permanent: true}]}
