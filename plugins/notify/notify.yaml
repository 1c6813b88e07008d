# Put this beside notify.wasm.
config:
  # `json` (the default), or `slack`, which sends the message as plain text with &, < and > escaped.
  format: slack
  # An incident ends once it has not been seen for this long. The default is 1h.
  cooldown: 1h
  # A name to add to each post. The default is none.
  # cluster: production
configFrom:
  # Required. The webhook's URL, whose origin must be in `allow.http`. The host never shows more than the origin.
  url:
    secret: {namespace: kubehook, name: notify, key: url}
allow:
  http: ["https://hooks.slack.com"]

# To choose namespaces or labels, narrow the two subscriptions:
# subscriptions:
#   - {name: pods, namespaces: [shop]}
#   - {name: jobs, namespaces: [shop]}
