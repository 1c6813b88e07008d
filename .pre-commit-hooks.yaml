- id: kubehook-check
  name: kubehook check
  description: Checks changed Kubernetes manifests against the policies in a folder
  language: system
  entry: kubehook check
  args: [policies]
  files: (?i)\.(ya?ml|json)$
  require_serial: true
