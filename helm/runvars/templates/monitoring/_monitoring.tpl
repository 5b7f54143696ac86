{{/* Takes (list $ VALUES), where the values have `labels`. */}}
{{- define "runvars.monitoringMetadata" -}}
{{- $ := first . -}}
name: {{ include "runvars.fullname" $ }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- merge (include "runvars.labels" (list $ "monitoring") | fromYaml) ((last .).labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* The `job` label of this release's sidecars, which keeps its alerts apart from another release's. */}}
{{- define "runvars.job" -}}
{{ .Release.Namespace }}/{{ include "runvars.fullname" . }}
{{- end }}
