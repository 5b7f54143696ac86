{{- /* Has Prometheus scrape each sidecar. */ -}}
{{- if .Values.monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "runvars.monitoringMetadata" (list . .Values.monitoring.podMonitor) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: {{ include "runvars.namespaces" . }}
  selector:
    matchLabels: {{- include "runvars.podLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: runvars-admin
      path: /metrics
      interval: {{ .Values.monitoring.podMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "runvars.job" . | quote }}}
{{- end }}
