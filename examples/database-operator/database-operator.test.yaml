objects:
  - crd.yaml
  - &orders
    apiVersion: example.com/v1
    kind: Database
    metadata: {namespace: shop, name: orders}
    spec: {image: "postgres:17"}

tests:
  - name: a new Database gets its children, is provisioned, and is not woken by those writes
    steps:
      - advance: 1h
      - expect:
          writes:
            - {verb: create, object: Secret/shop/orders}
            - apply Service/shop/orders
            - apply StatefulSet/shop/orders
            - &status {verb: patch, object: Database/shop/orders, status: true}
          requests:
            - {method: PUT, url: "https://databases.example.com/v1/databases/shop/orders", body: {image: "postgres:17"}}
          objects:
            - apiVersion: v1
              kind: Secret
              metadata:
                namespace: shop
                name: orders
                ownerReferences: [{kind: Database, name: orders, controller: true}]
              data: {POSTGRES_PASSWORD: ...}
            - <<: *orders
              status:
                conditions:
                  - {type: Provisioned, status: "True", observedGeneration: 1}
                  - {type: Ready, status: "False", reason: PodNotReady}

  - name: it is ready when its StatefulSet is
    memoryOnly: a cluster's own controller would write the StatefulSet's status
    steps:
      - expect: &created {writes: [..., *status], requests: [{method: PUT}]}
      - patch:
          apiVersion: apps/v1
          kind: StatefulSet
          metadata: {namespace: shop, name: orders}
          status: {replicas: 1, readyReplicas: 1}
      - expect:
          writes: [*status]
          requests: []
          objects: [{<<: *orders, status: {conditions: [{type: Provisioned}, {type: Ready, status: "True"}]}}]

  - name: a child that is deleted or edited is repaired, with no other write and no request
    steps:
      - expect: *created
      - delete: Service/shop/orders
      - expect: {writes: [apply Service/shop/orders], requests: []}
      - patch: {apiVersion: v1, kind: Service, metadata: {namespace: shop, name: orders}, spec: {selector: {example.com/database: other}}}
      - expect: {writes: [apply Service/shop/orders], requests: []}

  - name: a new image is rolled out and provisioned, and the password stays
    steps:
      - expect: *created
      - patch: {<<: *orders, spec: {image: "postgres:18"}}
      - expect:
          writes: [apply StatefulSet/shop/orders, *status]
          requests: [{method: PUT, body: {image: "postgres:18"}}]

  - name: a failure of the outside API shows as a condition and an Event, until a retry succeeds
    steps:
      - reply: {status: 503}
      - expect:
          failures: [{message: answered 503, permanent: false}]
          failureEvents: [{object: Database/shop/orders, message: answered 503}]
          objects:
            - <<: *orders
              status:
                conditions:
                  - {type: Provisioned, status: "False", message: "https://databases.example.com answered 503"}
                  - {type: Ready}
      - advance: 1m
      - expect:
          writes: [*status]
          requests: [{method: PUT}]
          objects: [{<<: *orders, status: {conditions: [{type: Provisioned, status: "True"}, {type: Ready}]}}]

  - name: a deleted Database stays until the outside API has dropped it
    steps:
      - expect: *created
      - reply: {status: 503}
      - delete: Database/shop/orders
      - expect:
          failures: [{handler: finalize, message: answered 503}]
          requests: [&drop "DELETE https://databases.example.com/v1/databases/shop/orders"]
          objects: [*orders]
      - reply: {status: 404}
      - advance: 1m
      - expect:
          writes: []
          requests: [*drop]
          absent: [Database/shop/orders, Secret/shop/orders, Service/shop/orders, StatefulSet/shop/orders]

  - name: a restart repeats nothing, and repairs what went missing meanwhile
    steps:
      - expect: *created
      - restart
      - expect: {writes: [], requests: []}
      - stop
      - delete: StatefulSet/shop/orders
      - start
      - expect: {writes: [apply StatefulSet/shop/orders], requests: []}
