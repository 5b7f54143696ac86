{{- /* The bundled Redis's password, which an upgrade keeps. */ -}}
{{- if not (or .Values.externalRedis.secret .Values.redis.passwordSecret) }}
{{- $name := include "runvars.redisName" . }}
{{- $password := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" (randAlphaNum 32 | b64enc) }}
{{- /* A pod can mount only a Secret of its own namespace. */}}
{{- range include "runvars.namespaces" . | fromJsonArray }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "runvars.labels" (list $ "redis") | nindent 4 }}
  annotations: {{- include "runvars.redisAnnotations" $ | nindent 4 }}
data:
  password: {{ quote $password }}
{{- end }}
{{- end }}
