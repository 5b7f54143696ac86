{{- /* The worker and its sidecar, run once. */ -}}
{{- if and .Values.worker.enabled (eq .Values.worker.kind "Job") }}
{{- $spec := include "runvars.jobSpec" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job can't be changed, so an upgrade that changes it replaces it under a new name. */}}
  name: {{ include "runvars.fullname" . }}-worker-{{ $spec | fromYaml | toJson | sha256sum | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "worker") | nindent 4 }}
spec: {{- $spec | nindent 2 }}
{{- end }}
