settings:
  subscriptions: [{apiVersion: v1, kind: ConfigMap, labelSelector: sent}]
  config: {sink: &sink "https://sink.example.com/events"}
  inbound: {token: {env: TOKEN}}
  allow:
    http: ["https://sink.example.com"]
    kubernetes: [{apiVersion: v1, kind: Service, subresource: status, verbs: [patch], namespaces: [edge-1]}]
env: {TOKEN: a-token-for-these-tests-0123456789, BEARER: "Bearer password\n"}

tests:
  # Knative

  - name: an add, an update and a delete are Knative's events, in binary mode
    steps:
      - apply: &prices
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: shop, name: prices, labels: {sent: "yes"}}
          data: {tea: "1"}
      - patch: &raise {<<: *prices, data: {tea: "2"}}
      - delete: ConfigMap/shop/prices
      - expect:
          requests:
            - method: POST
              url: *sink
              headers: &knative
                content-type: application/json
                ce-specversion: "1.0"
                ce-id: ...
                ce-time: ...
                ce-type: dev.knative.apiserver.resource.add
                ce-source: https://kubernetes.default.svc
                ce-subject: /apis/v1/namespaces/shop/configmaps/prices
                ce-apiversion: v1
                ce-kind: ConfigMap
                ce-namespace: shop
                ce-name: prices
                ce-datacontenttype: null
                ce-partial: null
                ce-deletiontimestamp: null
              body: *prices
            - headers: {<<: *knative, ce-type: dev.knative.apiserver.resource.update}
              body: *raise
            - headers:
                <<: *knative
                ce-type: dev.knative.apiserver.resource.delete
                ce-deletiontimestamp: ...
              body: {metadata: {name: prices, deletionTimestamp: ...}, data: {tea: "2"}}
          metrics:
            - {name: events_sent_total, labels: {change: add}, value: 1}
            - {name: events_sent_total, labels: {change: update}, value: 1}
            - {name: events_sent_total, labels: {change: delete}, value: 1}

  - name: a reference, in structured mode
    settings: {config: {sink: *sink, mode: structured, data: reference, source: /clusters/prod}}
    steps:
      - apply: *prices
      - delete: ConfigMap/shop/prices
      - expect:
          requests:
            - headers: {content-type: application/cloudevents+json, ce-id: null}
              body:
                specversion: "1.0"
                id: ...
                type: dev.knative.apiserver.ref.add
                source: /clusters/prod
                subject: /apis/v1/namespaces/shop/configmaps/prices
                datacontenttype: application/json
                kind: ConfigMap
                data: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: prices, metadata: null, data: null}
            - body: {type: dev.knative.apiserver.ref.delete, deletiontimestamp: ...}

  - name: Knative's profile sends nothing for what exists, a resync, a reload or a restart
    objects: [*prices]
    steps:
      - resync
      - reload
      - restart
      - expect: {requests: []}
      - patch: *raise
      - expect: {requests: [&updated {headers: {ce-type: dev.knative.apiserver.resource.update}}]}

  - name: what happened while the host was down is sent after it
    objects: [*prices]
    steps:
      - stop
      - patch: *raise
      - start
      - stop
      - delete: ConfigMap/shop/prices
      - compact
      - failover
      - expect:
          requests:
            - *updated
            - {headers: &deleted {ce-type: dev.knative.apiserver.resource.delete, ce-partial: null}, body: *raise}

  - name: an object that was remembered by its identity alone is sent as partial
    settings: {limits: {checkpoint: 0}}
    objects: [*prices]
    steps:
      - stop
      - delete: ConfigMap/shop/prices
      - compact
      - start
      - expect:
          requests:
            - headers: {<<: *deleted, ce-partial: "true"}
              body: {metadata: {name: prices, deletionTimestamp: ...}, data: null}

  - name: narrower settings send nothing, and a lost label is a delete
    objects: [*prices]
    steps:
      - configure: {subscriptions: [{apiVersion: v1, kind: ConfigMap, labelSelector: sent, namespaces: [shpo]}]}
      - configure: {subscriptions: [{apiVersion: v1, kind: ConfigMap, labelSelector: snet}]}
      - configure: {subscriptions: [{apiVersion: v1, kind: ConfigMap, labelSelector: sent}]}
      - expect: {requests: []}
      - patch: {<<: *prices, metadata: {namespace: shop, name: prices, labels: {sent: null}}}
      - expect: {requests: [{headers: *deleted}]}

  - name: it sends what exists if it is told to
    settings: {config: {sink: *sink, initial: true}}
    objects: [*prices]
    steps:
      - expect: {requests: [&added {headers: {ce-type: dev.knative.apiserver.resource.add}}]}

  - name: subjects have Knative's plurals and its empty namespace, and headers are percent-encoded
    settings:
      subscriptions:
        - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
        - {apiVersion: networking.k8s.io/v1, kind: Ingress}
        - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
        - {apiVersion: v1, kind: Endpoints}
    steps:
      - apply: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'a:"b" €'}}
      - apply: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: &web {namespace: shop, name: web}}
      - apply: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: *web}
      - apply: {apiVersion: v1, kind: Endpoints, metadata: *web}
      - expect:
          requests:
            - headers:
                ce-subject: /apis/rbac.authorization.k8s.io/v1/namespaces//clusterroles/a:%22b%22%20%E2%82%AC
                ce-name: a:%22b%22%20%E2%82%AC
                ce-namespace: ""
            - headers: {ce-subject: /apis/networking.k8s.io/v1/namespaces/shop/ingresses/web}
            - headers: {ce-subject: /apis/networking.k8s.io/v1/namespaces/shop/networkpolicies/web}
            - headers: {ce-subject: /apis/v1/namespaces/shop/endpoints/web}

  # Open Cluster Management

  - name: OCM's profile sends what exists, each change and each resync
    settings: &ocm {config: {sink: *sink, profile: ocm}}
    objects: [*prices]
    steps:
      - patch: *raise
      - resync
      - delete: ConfigMap/shop/prices
      - expect:
          requests:
            - headers: &spec
                ce-type: core.v1.configmaps.spec.create_request
                ce-source: https://kubernetes.default.svc
                ce-resourceid: ...
                ce-resourceversion: ...
                ce-sequenceid: ...
                ce-clustername: shop
                ce-originalsource: ""
                ce-deletiontimestamp: null
              body: *prices
            - {headers: {<<: *spec, ce-type: core.v1.configmaps.spec.update_request}, body: *raise}
            - {headers: {<<: *spec, ce-type: core.v1.configmaps.spec.resync_response}, body: *raise}
            - headers: {<<: *spec, ce-type: core.v1.configmaps.spec.delete_request, ce-deletiontimestamp: ...}

  - name: an object that waits for a finalizer keeps its own deletion timestamp
    settings: {config: {sink: *sink, profile: ocm, initial: false}}
    objects: [{<<: *prices, metadata: {namespace: shop, name: prices, labels: {sent: "yes"}, finalizers: [a.b/hold]}}]
    steps:
      - delete: ConfigMap/shop/prices
      - advance: 1h
      - patch: {<<: *prices, metadata: {namespace: shop, name: prices, finalizers: null}}
      - expect:
          requests:
            - headers: {ce-type: {$contains: update_request}, ce-deletiontimestamp: "2030-01-01T00:00:00Z"}
            - headers:
                ce-type: {$contains: delete_request}
                ce-time: {$contains: "2030-01-01T01:00"}
                ce-deletiontimestamp: "2030-01-01T00:00:00Z"

  - name: a delete with an unknown final state has a deletion timestamp
    settings: *ocm
    objects: [*prices]
    steps:
      - dropWatch
      - delete: ConfigMap/shop/prices
      - restoreWatch
      - advance: 1m
      - expect:
          requests:
            - headers: {ce-type: {$contains: create_request}}
            - headers: {ce-type: {$contains: delete_request}, ce-deletiontimestamp: {$contains: "2030-01-01T00:00:"}}
              body: {metadata: {deletionTimestamp: {$contains: "2030-01-01T00:00:"}}, data: {tea: "1"}}

  - name: two resyncs of one version are two events
    settings: {config: {sink: *sink, profile: ocm, initial: false}}
    date: 2030-01-01T00:00:00Z
    objects: [*prices]
    steps:
      - resync
      - reload
      - expect:
          requests:
            - headers: {ce-sequenceid: "1893456000000000"}
            - headers: {ce-sequenceid: "1893456000000001"}

  # Delivery

  - name: 429, 5xx, a broken connection and a timeout are retried with the same id and times, also across a reload
    objects: [*prices]
    steps:
      - reply: {status: 429}
      - reply: {status: 500}
      - reply: {error: connection reset}
      - reply: {delay: 1m}
      - delete: ConfigMap/shop/prices
      - reload
      - advance: 1m
      - expect:
          requests:
            - &attempt
              headers:
                ce-id: 9a292b13-89f4-8292-bfd9-d861f3cc6152
                ce-time: "2030-01-01T00:00:00Z"
                ce-deletiontimestamp: "2030-01-01T00:00:00Z"
            - *attempt
            - *attempt
            - *attempt
            - *attempt
          failures: [answered 429, answered 500, connection reset, did not answer in time]

  - name: a retry that has merged a later change is another event
    objects: [*prices]
    steps:
      - reply: {status: 503}
      - patch: *raise
      - patch: {<<: *prices, data: {tea: "3"}}
      - advance: 1s
      - expect:
          requests:
            - {headers: {ce-id: 710c1969-2444-8572-8962-262094580e9b}, body: {data: {tea: "2"}}}
            - headers: {ce-id: b1ab164e-3d9d-8f8f-95bd-5d022dd011c4, ce-time: {$contains: "00:00:00.0"}}
              body: {data: {tea: "3"}}
          failures: [answered 503]

  - name: an object's events stay in order, and another object does not wait
    objects: [*prices]
    steps:
      - reply: {status: 503}
      - delete: ConfigMap/shop/prices
      - apply: *prices
      - apply: &hours {<<: *prices, metadata: {namespace: shop, name: hours, labels: {sent: "yes"}}}
      - advance: 1s
      - expect:
          requests:
            - &deleted {headers: {ce-name: prices, ce-type: dev.knative.apiserver.resource.delete}}
            - {headers: {ce-name: hours}}
            - *deleted
            - *added
          failures: [answered 503]

  - name: sixteen events wait for a slow receiver at once, each with a sequenceid of its own
    settings: *ocm
    objects:
      - {<<: *prices, metadata: &map {namespace: shop, labels: {sent: "yes"}, name: map-a}}
      - {<<: *prices, metadata: {<<: *map, name: map-b}}
      - {<<: *prices, metadata: {<<: *map, name: map-c}}
      - {<<: *prices, metadata: {<<: *map, name: map-d}}
      - {<<: *prices, metadata: {<<: *map, name: map-e}}
      - {<<: *prices, metadata: {<<: *map, name: map-f}}
      - {<<: *prices, metadata: {<<: *map, name: map-g}}
      - {<<: *prices, metadata: {<<: *map, name: map-h}}
      - {<<: *prices, metadata: {<<: *map, name: map-i}}
      - {<<: *prices, metadata: {<<: *map, name: map-j}}
      - {<<: *prices, metadata: {<<: *map, name: map-k}}
      - {<<: *prices, metadata: {<<: *map, name: map-l}}
      - {<<: *prices, metadata: {<<: *map, name: map-m}}
      - {<<: *prices, metadata: {<<: *map, name: map-n}}
      - {<<: *prices, metadata: {<<: *map, name: map-o}}
      - {<<: *prices, metadata: {<<: *map, name: map-p}}
      - {<<: *prices, metadata: {<<: *map, name: map-q}}
    steps:
      - reply: {delay: 4s, times: 17}
      - expect:
          anyOrder: true
          requests:
            - {headers: {ce-sequenceid: "1893456000000000"}}
            - {headers: {ce-sequenceid: "1893456000000001"}}
            - {headers: {ce-sequenceid: "1893456000000002"}}
            - {headers: {ce-sequenceid: "1893456000000003"}}
            - {headers: {ce-sequenceid: "1893456000000004"}}
            - {headers: {ce-sequenceid: "1893456000000005"}}
            - {headers: {ce-sequenceid: "1893456000000006"}}
            - {headers: {ce-sequenceid: "1893456000000007"}}
            - {headers: {ce-sequenceid: "1893456000000008"}}
            - {headers: {ce-sequenceid: "1893456000000009"}}
            - {headers: {ce-sequenceid: "1893456000000010"}}
            - {headers: {ce-sequenceid: "1893456000000011"}}
            - {headers: {ce-sequenceid: "1893456000000012"}}
            - {headers: {ce-sequenceid: "1893456000000013"}}
            - {headers: {ce-sequenceid: "1893456000000014"}}
            - {headers: {ce-sequenceid: "1893456000000015"}}
            - {headers: {ce-time: {$contains: "T00:00:04"}}}

  - name: a slow event holds up the next one of its object, and no other
    steps:
      - reply: {delay: 4s}
      - apply: [*prices, *raise, *hours]
      - expect:
          requests:
            - {headers: {ce-name: prices, ce-type: {$contains: add}, ce-time: {$contains: "T00:00:00"}}}
            - {headers: {ce-name: hours, ce-time: {$contains: "T00:00:00"}}}
            - {headers: {ce-name: prices, ce-type: {$contains: update}, ce-time: {$contains: "T00:00:04"}}}

  - name: a concurrency of 1 keeps the order across objects
    settings: {limits: {concurrency: 1}}
    steps:
      - reply: {delay: 4s}
      - apply: [*prices, *hours]
      - expect:
          requests: [{headers: {ce-name: prices}}, {headers: {ce-name: hours, ce-time: {$contains: "T00:00:04"}}}]

  - name: an edit is sent at once, however long its object has been failing
    steps:
      - reply: {status: 500, times: 1000}
      - apply: *prices
      - advance: 30m
      - expect: {requests: [{method: POST}, ...], failures: [...]}
      - patch: *raise
      - expect: {requests: [{body: {data: {tea: "2"}}}], failures: [answered 500]}

  - name: an event waits for a sink that is missing, or that refuses its token
    steps:
      - reply: {status: 404}
      - reply: {status: 401}
      - reply: {status: 403}
      - reply: {status: 409}
      - apply: *prices
      - advance: 1m
      - expect:
          requests: [*added, *added, *added, *added, *added]
          failures: [answered 404, answered 401, answered 403, answered 409]

  - name: an event waits while a typo in the grant leaves its sink out
    steps:
      - configure: {allow: {http: ["https://snik.example.com"]}}
      - apply: *prices
      - expect: {requests: [], failures: [{message: see `allow.http`, permanent: false}]}
      - configure: {allow: {http: ["https://sink.example.com"]}}
      - expect: {requests: [*added]}

  - name: an event that the sink calls malformed is not retried, and later events go on
    steps:
      - reply: {status: 400}
      - apply: *prices
      - advance: 1h
      - patch: *raise
      - expect:
          requests: [*added, *updated]
          failures: [{message: answered 400, permanent: true}]

  - name: a Retry-After holds back every object
    steps:
      - reply: {status: 429, headers: {retry-after: "30"}}
      - apply: *prices
      - apply: *hours
      - advance: 29s
      - expect: {requests: [{headers: {ce-name: prices}}], failures: [answered 429, has asked for a pause]}
      - advance: 1m
      - expect:
          anyOrder: true
          requests: [{headers: {ce-name: prices}}, {headers: {ce-name: hours}}]

  - name: a Retry-After holds back every instance
    steps:
      - reply: {status: 429, headers: {retry-after: "30"}, delay: 1s}
      - reply: {status: 500, delay: 2s}
      - apply: [*prices, *hours]
      - advance: 20s
      - expect:
          requests: &both [{headers: {ce-name: prices}}, {headers: {ce-name: hours}}]
          failures: [answered 429, answered 500, has asked for a pause]
      - advance: 1m
      - expect: {requests: *both, anyOrder: true}

  - name: a Retry-After holds for a delete, can be a date, and counts for at most 10 minutes
    objects: [*prices]
    steps:
      - reply: {status: 503, headers: {retry-after: "Tue, 01 Jan 2030 00:02:00 GMT"}}
      - reply: {status: 429, headers: {retry-after: "86400"}}
      - delete: ConfigMap/shop/prices
      - advance: 110s
      - expect: &refused {requests: [{headers: {ce-name: prices}}], failures: [{handler: delete}]}
      - advance: 10m
      - expect: *refused
      - advance: 20s
      - expect: {requests: [{headers: {ce-name: prices}}]}

  - name: a receiver that is down for a minute ends with the final state of every object
    objects:
      - *prices
      - *hours
      - &staff {<<: *prices, metadata: {namespace: shop, name: staff, labels: {sent: "yes"}}}
    steps:
      # The backoff gives each of five names at most 14 attempts in a minute.
      - reply: {error: connection refused, times: 70}
      - patch: *raise
      - delete: ConfigMap/shop/hours
      - delete: ConfigMap/shop/staff
      - apply: &menu {<<: *prices, metadata: {namespace: shop, name: menu, labels: {sent: "yes"}}}
      - apply: {<<: *prices, metadata: {namespace: shop, name: draft, labels: {sent: "yes"}}}
      - advance: 30s
      - patch: {<<: *prices, data: {tea: "3"}}
      - apply: {<<: *staff, data: {tea: "4"}}
      - patch: {<<: *menu, data: {tea: "5"}}
      - delete: ConfigMap/shop/draft
      - advance: 30s
      - expect: {failures: [...], metrics: []}
      - advance: 15m
      - expect:
          anyOrder: true
          requests:
            - {headers: {ce-name: prices, ce-type: {$contains: update}}, body: {data: {tea: "3"}}}
            - {headers: {ce-name: hours, ce-type: {$contains: delete}}}
            - {headers: {ce-name: staff, ce-type: {$contains: delete}}}
            - {headers: {ce-name: staff, ce-type: {$contains: add}}, body: {data: {tea: "4"}}}
            - {headers: {ce-name: menu, ce-type: {$contains: add}}, body: {data: {tea: "5"}}}
            - {headers: {ce-name: draft, ce-type: {$contains: delete}}}
            - ...
          failures: [...]
          metrics:
            - {name: events_sent_total, labels: {change: add}, value: 2}
            - {name: events_sent_total, labels: {change: update}, value: 1}
            - {name: events_sent_total, labels: {change: delete}, value: 3}

  - name: a header comes from the environment
    settings: {configFrom: {/headers/authorization: {env: BEARER}}}
    steps:
      - apply: *prices
      - expect: {requests: [{headers: {authorization: Bearer password}}]}

  - name: bad settings do not load
    steps:
      - configure: {config: {sink: *sink, profile: keda}}
      - configure: {config: {sink: *sink, source: ""}}
      - configure: {config: {sink: *sink, headers: {Ce-Id: mine}}}
      - configure: {config: {sink: *sink, headers: {"a b": c}}}
      - configure: {config: {sink: *sink, headers: {a: "b\nc"}}}
      - expect:
          failures:
            - {message: "expected `knative` or `ocm`", permanent: true}
            - {message: "`source` must be a URI reference", permanent: true}
            - {message: belongs to the event, permanent: true}
            - {message: is no header name, permanent: true}
            - {message: cannot be sent, permanent: true}

  # Status updates

  - name: a status update in binary mode replaces the status, and changes nothing else
    settings: &hub
      subscriptions: [{name: work, apiVersion: v1, kind: Service, changes: [/spec]}]
      config: {sink: *sink, profile: ocm, initial: false}
    objects:
      - &door
        apiVersion: v1
        kind: Service
        metadata: {namespace: edge-1, name: door}
        spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}
        status:
          conditions:
            - {type: Old, status: "True", reason: Old, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}
    steps:
      - post:
          headers: &update
            content-type: application/json
            ce-specversion: "1.0"
            ce-id: "1"
            ce-source: agent
            ce-type: core.v1.services.status.update_request
            ce-clustername: '"edge%2d1"'
          body:
            metadata: {name: door, labels: {smuggled: "yes"}}
            spec: {ports: [{port: 81}]}
            status: &status {loadBalancer: {ingress: [{hostname: door.example.com}]}}
      - expect:
          responses: [{status: 200, body: {uid: ..., resourceVersion: ...}}]
          writes: [{verb: patch, object: Service/edge-1/door, status: true}]
          objects:
            - <<: *door
              metadata: {namespace: edge-1, name: door, labels: null}
              status: {<<: *status, conditions: null}

  - name: a status update in structured mode, with plain data or base64
    settings: *hub
    objects: [*door]
    steps:
      - post:
          headers: &structured {content-type: Application/CloudEvents+JSON; charset=utf-8}
          body: &envelope
            specversion: "1.0"
            id: "1"
            source: agent
            type: .v1.services.status.update_request
            subject: null
            data: &report {metadata: {namespace: edge-1, name: door}, status: *status}
      - expect: {responses: [{status: 200}], objects: [{<<: *door, status: *status}]}
      - post:
          headers: *structured
          body:
            <<: *envelope
            clustername: edge-1
            data: null
            # {"metadata":{"name":"door"},"status":{}}
            data_base64: eyJtZXRhZGF0YSI6eyJuYW1lIjoiZG9vciJ9LCJzdGF0dXMiOnt9fQ==
      - expect: {responses: [{status: 200}], objects: [{<<: *door, status: {loadBalancer: {}}}]}

  - name: a stale version is a 409
    settings: *hub
    objects: [*door]
    steps:
      - post: {headers: {<<: *update, ce-resourceversion: "1"}, body: *report}
      - post: {headers: *structured, body: {<<: *envelope, resourceversion: 1}}
      - post: {headers: *structured, body: {<<: *envelope, resourceversion: 0}}
      - post: {headers: *update, body: {metadata: {name: door, resourceVersion: "1"}, status: *status}}
      - expect:
          responses: [{status: 409}, {status: 409}, {status: 409}, {status: 409}]
          writes: []
          objects: [*door]

  - name: an object that is outside the grant, gone, or another of that name is refused
    settings: *hub
    objects: [*door, &other {<<: *door, metadata: {namespace: edge-2, name: door}}]
    steps:
      - post: {headers: {<<: *update, ce-clustername: edge-2}, body: {metadata: {name: door}, status: *status}}
      - post: {headers: *update, body: {metadata: {name: gate}, status: *status}}
      - post: {headers: {<<: *update, ce-resourceid: another}, body: *report}
      - post: {headers: {<<: *update, ce-resourceid: another}, body: {status: *status}}
      - post: {headers: {<<: *update, ce-type: core.v1.pods.status.update_request}, body: *report}
      - post: {headers: *update, body: {metadata: {name: ../door}, status: *status}}
      - expect:
          responses:
            - {status: 403, body: "the plugin may not write this object's status\n"}
            - {status: 404}
            - {status: 404}
            - {status: 404}
            - {status: 404, body: {$contains: core.v1.pods}}
            - {status: 422}
          writes: []
          objects: [*door, *other]

  - name: a cluster that does not answer is a 503
    settings: *hub
    objects: [*door]
    steps:
      - failNextWrite: unavailable
      - post: {headers: *update, body: *report}
      - advance: 1m
      - expect: {responses: [{status: 503}], writes: []}

  - name: any other action is a 400 that names it
    settings: *hub
    objects: [*door]
    steps:
      - post: {headers: {<<: *update, ce-type: core.v1.services.spec.update_request}, body: *report}
      - post: {headers: {<<: *update, ce-type: core.v1.services.status.delete_request}, body: *report}
      - post: {headers: *structured, body: {<<: *envelope, type: core.v1.services.spec.create_request}}
      - post: {headers: *structured, body: {<<: *envelope, type: dev.knative.apiserver.resource.add}}
      - expect:
          responses:
            - {status: 400, body: {$contains: the spec action "update_request" is not supported}}
            - {status: 400, body: {$contains: delete_request}}
            - {status: 400, body: {$contains: create_request}}
            - {status: 400, body: {$contains: dev.knative.apiserver.resource.add}}
          writes: []
          requests: []

  - name: a malformed event is refused with its fault, and changes nothing
    settings: *hub
    objects: [*door]
    steps:
      - post: {body: *report}
      - post: {headers: {<<: *update, ce-id: ""}, body: *report}
      - post: {headers: {<<: *update, ce-specversion: "0.3"}, body: *report}
      - post: {headers: {<<: *update, ce-subject: "%C0%A0"}, body: *report}
      - post: {headers: *update, body: "{"}
      - post: {headers: *update, body: [{name: door}, *status]}
      - post: {headers: *update, body: {metadata: {name: door}}}
      - post: {headers: *update, body: {metadata: {name: door}, status: ready}}
      - post: {headers: *update, body: {status: *status}}
      - post: {headers: {<<: *update, ce-clustername: ""}, body: {metadata: {name: door}, status: *status}}
      - post: {headers: {<<: *update, ce-clustername: edge-2}, body: *report}
      - post: {headers: {<<: *update, ce-resourceversion: latest}, body: *report}
      - post: {headers: *structured, body: [*envelope]}
      - post: {headers: *structured, body: {<<: *envelope, source: null}}
      - post: {headers: *structured, body: {<<: *envelope, id: 1}}
      - post: {headers: *structured, body: {<<: *envelope, clustername: [edge-1]}}
      - post: {headers: *structured, body: {<<: *envelope, data_base64: e30=}}
      - post: {headers: *structured, body: {<<: *envelope, data: null, data_base64: "?"}}
      - post: {headers: {content-type: application/cloudevents-batch+json}, body: [*envelope]}
      - expect:
          responses:
            - {status: 400, body: {$contains: there are no ce- headers}}
            - {status: 400, body: {$contains: it has no `id`}}
            - {status: 400, body: {$contains: its `specversion` is "0.3"}}
            - {status: 400, body: {$contains: does not decode to UTF-8}}
            - {status: 400, body: {$contains: its data is not JSON}}
            - {status: 400, body: {$contains: its data is not a JSON object}}
            - {status: 400, body: {$contains: its data has no `status`}}
            - {status: 400, body: {$contains: expected a map}}
            - {status: 400, body: {$contains: it needs `metadata.name`}}
            - {status: 400, body: {$contains: it needs `clustername`}}
            - {status: 400, body: {$contains: is "edge-2"}}
            - {status: 400, body: {$contains: is not a resource version}}
            - {status: 400, body: {$contains: the body is not a JSON object}}
            - {status: 400, body: {$contains: it has no `source`}}
            - {status: 400, body: {$contains: '"id" has the wrong type'}}
            - {status: 400, body: {$contains: '"clustername" has the wrong type'}}
            - {status: 400, body: {$contains: both `data` and `data_base64`}}
            - {status: 400, body: {$contains: is not base64}}
            - {status: 415}
          writes: []
          requests: []
          objects: [*door]

  # Resync requests

  - name: a resync request gets the objects of that cluster's namespace, and hears which of its own are unknown
    settings: *hub
    objects: [*door, {<<: *door, metadata: {namespace: edge-1, name: gate}}, *other]
    steps:
      - post:
          headers: &resync {<<: *update, ce-type: core.v1.services.spec.resync_request}
          body: {resourceVersions: [{resourceID: long-gone, resourceVersion: 7}]}
      - expect:
          responses: [{status: 202, body: {objects: 2, unknown: [long-gone]}}]
          requests:
            - headers: &answer {ce-type: core.v1.services.spec.resync_response, ce-clustername: edge-1}
              body: {metadata: {name: door}}
            - {headers: *answer, body: {metadata: {name: gate}}}
      - post:
          headers: *structured
          body: {<<: *envelope, type: core.v1.services.spec.resync_request, clustername: edge-2, data: null}
      - expect:
          responses: [{status: 202, body: {objects: 1}}]
          requests: [{headers: {<<: *answer, ce-clustername: edge-2}}]

  - name: a resync request with no cluster, an empty one, or an unknown resource sends nothing
    settings: *hub
    objects: [*door]
    steps:
      - post: {headers: {<<: *resync, ce-clustername: ""}}
      - post: {headers: *resync, body: {resourceVersions: all}}
      - post: {headers: {<<: *resync, ce-clustername: edge-9}}
      - post: {headers: {<<: *resync, ce-type: example.com.v1.work.spec.resync_request}}
      - expect:
          responses: [{status: 400}, {status: 400}, {status: 202, body: {objects: 0}}, {status: 404}]
          requests: []

  - name: an object that is in no namespace belongs to the cluster of its name
    settings: {subscriptions: [{apiVersion: v1, kind: Node}]}
    objects:
      - {apiVersion: v1, kind: Node, metadata: {name: edge-1}}
      - {apiVersion: v1, kind: Node, metadata: {name: edge-2}}
    steps:
      - post: {headers: {<<: *resync, ce-type: core.v1.nodes.spec.resync_request}}
      - expect: {requests: [{headers: {ce-clustername: edge-1}, body: {metadata: {name: edge-1}}}]}

  - name: under Knative's profile a resync request is answered in OCM's terms, and a reload does not drop its retry
    objects: [*prices]
    steps:
      - reply: {status: 503}
      - post: {headers: {<<: *resync, ce-type: core.v1.configmaps.spec.resync_request, ce-clustername: shop}}
      - reload
      - advance: 1s
      - expect:
          requests:
            - &resent {headers: {ce-type: core.v1.configmaps.spec.resync_response, ce-sequenceid: "1893456000000000"}}
            - *resent
          failures: [answered 503]

  - name: a reload does not drop a resync response that has not been tried yet
    objects: [*prices]
    steps:
      # The response waits behind the retry of the update.
      - reply: {status: 503}
      - patch: *raise
      - post: {headers: {<<: *resync, ce-type: core.v1.configmaps.spec.resync_request, ce-clustername: shop}}
      - expect: {requests: [*updated], failures: [answered 503]}
      - reload
      - expect: {requests: [*updated, {headers: {ce-type: core.v1.configmaps.spec.resync_response}}]}
      - reload
      - expect: {requests: []}
