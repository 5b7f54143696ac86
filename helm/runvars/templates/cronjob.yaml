{{- /* The worker and its sidecar, on a schedule. */ -}}
{{- if and .Values.worker.enabled (eq .Values.worker.kind "CronJob") }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "runvars.fullname" . }}-worker
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "worker") | nindent 4 }}
spec:
  {{- include "runvars.present" .Values.worker.cronJob | nindent 2 }}
  jobTemplate:
    spec: {{- include "runvars.jobSpec" . | nindent 6 }}
{{- end }}
