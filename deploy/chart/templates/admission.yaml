{{- if not (include "kubehook.admission" .) }}
{{- include "kubehook.refuseAdmissionSettings" . }}
{{- else }}
{{- include "kubehook.checkAdmission" . }}
{{- $name := print (include "kubehook.name" .) "-admission" }}
{{- $configuration := include "kubehook.webhookConfiguration" . }}
{{- $labels := print (include "kubehook.labels" .) "\napp.kubernetes.io/component: admission" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- include "kubehook.selector" . | nindent 4 }}
  ports:
    # The target is a name, so the Service leaves out the Pods of a revision without admission.
    - {name: https, port: 443, targetPort: admission}

{{- /* The Secret has no `data` and a configuration no `webhooks`, so an upgrade keeps what the hosts have written. */}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
type: kubehook.io/admission
{{- range list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $configuration }}
  labels:
    {{- $labels | nindent 4 }}
    kubehook.io/admission: "true"
{{- end }}

{{- if .Values.rbac.create }}
{{- $host := list .Release.Namespace (include "kubehook.serviceAccount" .) }}
{{- $verbs := list "get" "patch" }}
{{- $onSecret := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $name) "verbs" $verbs }}
{{- include "kubehook.boundRole" (dict "root" . "kind" "Role" "namespace" .Release.Namespace "name" $name "rules" (list $onSecret) "account" $host) }}
{{- $resources := list "mutatingwebhookconfigurations" "validatingwebhookconfigurations" }}
{{- $onConfigurations := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" $resources "resourceNames" (list $configuration) "verbs" $verbs }}
{{- $clusterRole := printf "%s:%s:admission" (include "kubehook.name" .) .Release.Namespace }}
{{- include "kubehook.boundRole" (dict "root" . "kind" "ClusterRole" "name" $clusterRole "rules" (list $onConfigurations) "account" $host) }}
{{- end }}
{{- end }}
