# For scraping: each Pod has its own metrics, and one that is not ready has the most to tell.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kubehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubehook.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "kubehook.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.port }}, targetPort: http}
