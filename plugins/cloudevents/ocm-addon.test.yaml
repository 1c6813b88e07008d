# The exchange with Open Cluster Management's add-on codec. The events here were written from that codec's source.
plugin: cloudevents
settings:
  subscriptions:
    - {apiVersion: &version addon.open-cluster-management.io/v1alpha1, kind: ManagedClusterAddOn, labelSelector: sent}
  config: {sink: &sink "https://sink.example.com/events", profile: ocm, initial: false}
  inbound: {token: {env: TOKEN}}
  allow:
    http: ["https://sink.example.com"]
    kubernetes:
      - {apiVersion: *version, kind: ManagedClusterAddOn, subresource: status, verbs: [patch], namespaces: [edge-1]}
env: {TOKEN: a-token-for-these-tests-0123456789}
objects:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: managedclusteraddons.addon.open-cluster-management.io}
    spec:
      group: addon.open-cluster-management.io
      scope: Namespaced
      names: {kind: ManagedClusterAddOn, plural: managedclusteraddons}
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources: {status: {}}
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &addon
    apiVersion: *version
    kind: ManagedClusterAddOn
    metadata: &name {namespace: edge-1, name: logging, labels: {sent: "yes"}}
    spec: {installNamespace: agents}

tests:
  # To the agent

  - name: each change has the codec's type and extensions, and the whole add-on as its data
    steps:
      - apply: &tracing {<<: *addon, metadata: {<<: *name, name: tracing}}
      - patch: &moved {<<: *tracing, spec: {installNamespace: tools}}
      - delete: ManagedClusterAddOn/edge-1/tracing
      - expect:
          requests:
            - headers: &spec
                content-type: application/json
                ce-type: addon.open-cluster-management.io.v1alpha1.managedclusteraddons.spec.create_request
                ce-clustername: edge-1
                ce-originalsource: ""
                ce-resourceid: ...
                ce-resourceversion: ...
                ce-deletiontimestamp: null
              body: {<<: *tracing, metadata: {name: tracing, uid: ..., resourceVersion: ..., generation: 1}}
            - headers:
                <<: *spec
                ce-type: &updated addon.open-cluster-management.io.v1alpha1.managedclusteraddons.spec.update_request
              body: *moved
            - headers: &deleted
                <<: *spec
                ce-type: addon.open-cluster-management.io.v1alpha1.managedclusteraddons.spec.delete_request
                ce-deletiontimestamp: ...
              body: &gone {metadata: {namespace: edge-1, uid: ..., deletionTimestamp: ..., finalizers: null}}

  - name: a terminating add-on is sent with its finalizers, and its delete without them
    objects: [&held {<<: *tracing, metadata: {<<: *name, name: tracing, finalizers: [example.com/hold]}}]
    steps:
      - delete: ManagedClusterAddOn/edge-1/tracing
      - patch: {<<: *tracing, metadata: {<<: *name, name: tracing, finalizers: null}}
      - expect:
          requests:
            - headers: {ce-type: *updated, ce-deletiontimestamp: ...}
              body: {metadata: {deletionTimestamp: ..., finalizers: [example.com/hold]}}
            - {headers: *deleted, body: *gone}

  - name: an add-on that leaves the selector is deleted without its finalizers
    objects: [*held]
    steps:
      - patch: &unlabel {<<: *tracing, metadata: {<<: *name, name: tracing, labels: {sent: null}}}
      - expect: {requests: [{headers: *deleted, body: *gone}]}

  - name: a delete in Knative's profile keeps the finalizers
    settings: {config: {sink: *sink}}
    objects: [*held]
    steps:
      - patch: *unlabel
      - expect: {requests: [{body: {metadata: {finalizers: [example.com/hold]}}}]}

  # From the agent

  - name: a status update can have the name in resourceid, in both modes
    steps:
      - post:
          headers: &update
            content-type: application/json
            ce-specversion: "1.0"
            ce-id: "1"
            ce-source: edge-1-agent
            ce-time: "2030-01-01T00:00:00.123456789Z"
            ce-type: &type addon.open-cluster-management.io.v1alpha1.managedclusteraddons.status.update_request
            ce-clustername: edge-1
            ce-originalsource: ""
            ce-resourceid: logging
          body: &report {<<: *addon, metadata: {<<: *name, creationTimestamp: null}, status: {namespace: agents}}
      - expect: {responses: [{status: 200}], objects: [{<<: *addon, status: {namespace: agents}}]}
      - post:
          headers: {content-type: application/cloudevents+json}
          body:
            specversion: "1.0"
            id: "2"
            source: edge-1-agent
            type: *type
            datacontenttype: application/json
            clustername: edge-1
            originalsource: ""
            resourceid: logging
            data: {<<: *report, status: {namespace: tools}}
      - expect: {responses: [{status: 200}], objects: [{<<: *addon, status: {namespace: tools}}]}

  - name: a name in resourceid finds the add-on when the data has no metadata
    steps:
      - post: {headers: *update, body: &bare {status: {namespace: agents}}}
      - post: {headers: {<<: *update, ce-resourceid: tracing}, body: *bare}
      - post: {headers: {<<: *update, ce-clustername: edge-2}, body: *bare}
      - expect:
          responses: [{status: 200}, {status: 404}, {status: 404}]
          writes: [{verb: patch, object: ManagedClusterAddOn/edge-1/logging, status: true}]

  - name: with a name in resourceid, the data's UID and version are still preconditions
    steps:
      - post: {headers: *update, body: {<<: *report, metadata: {<<: *name, uid: another}}}
      - post:
          headers: {<<: *update, ce-resourceversion: "1"}
          body: {<<: *report, metadata: {<<: *name, resourceVersion: "1"}}
      - expect: {responses: [{status: 404}, {status: 409}], writes: []}

  - name: a resourceid that is neither the data's name nor its UID is refused
    steps:
      - post: {headers: {<<: *update, ce-resourceid: tracing}, body: {<<: *report, metadata: {<<: *name, uid: another}}}
      - post: {headers: {<<: *update, ce-resourceid: tracing}, body: *report}
      - expect: {responses: [{status: 400, body: {$contains: '`resourceid` is "tracing"'}}, {status: 404}], writes: []}

  - name: a status update about a terminating add-on that has no data is refused
    steps:
      - post: {headers: {<<: *update, ce-deletiontimestamp: "2030-01-01T00:00:00Z"}}
      - expect: {responses: [{status: 400, body: {$contains: its data has no `status`}}], writes: []}

  - name: a resync request from an agent that holds nothing gets each add-on of its cluster
    steps:
      - post:
          headers:
            <<: *update
            ce-type: addon.open-cluster-management.io.v1alpha1.managedclusteraddons.spec.resync_request
            ce-resourceid: ""
          body: {resourceVersions: []}
      - expect:
          responses: [{status: 202, body: {objects: 1, unknown: []}}]
          requests:
            - headers:
                <<: *spec
                ce-type: addon.open-cluster-management.io.v1alpha1.managedclusteraddons.spec.resync_response
              body: *addon
