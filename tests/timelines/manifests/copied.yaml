apiVersion: v1
kind: ConfigMap
metadata:
  namespace: shop
  name: prices
  annotations: {do: copy}
data: {tea: "3"}
