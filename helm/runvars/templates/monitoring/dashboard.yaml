{{- /* The dashboard, for Grafana to load. */ -}}
{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "runvars.monitoringMetadata" (list . .Values.monitoring.dashboard) | nindent 2 }}
data:
  runvars.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
