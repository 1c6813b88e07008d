# The API server logs each request of the operator under test, which is the only client with the user `limited`.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, users: [limited]}
