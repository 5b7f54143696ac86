{{- /* The alerts, for the Prometheus operator. */ -}}
{{- if .Values.monitoring.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "runvars.monitoringMetadata" (list . .Values.monitoring.alerts) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job="runvars"` (printf "job=%q" (include "runvars.job" .)) | nindent 2 }}
{{- end }}
