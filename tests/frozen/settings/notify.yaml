# Put this beside notify.wasm.
config:
  format: slack
  cooldown: 1h
configFrom:
  url:
    secret: {namespace: kubehook, name: notify, key: url}
allow:
  http: ["https://hooks.slack.com"]
