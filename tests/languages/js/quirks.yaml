allow:
  http: ["https://hooks.example.com"]
