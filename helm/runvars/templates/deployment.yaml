{{- /* The worker and its sidecar, kept running. */ -}}
{{- if and .Values.worker.enabled (eq .Values.worker.kind "Deployment") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "runvars.fullname" . }}-worker
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "worker") | nindent 4 }}
spec:
  {{- if not .Values.worker.autoscaled }}
  {{- include "runvars.present" (pick .Values.worker "replicas") | nindent 2 }}
  {{- end }}
  selector:
    matchLabels: {{- include "runvars.selector" (list . "worker") | nindent 6 }}
  template: {{- include "runvars.workerPod" . | nindent 4 }}
{{- end }}
