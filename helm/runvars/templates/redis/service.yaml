{{- /* The bundled Redis's address. */ -}}
{{- if not .Values.externalRedis.secret }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "runvars.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "redis") | nindent 4 }}
  annotations: {{- include "runvars.redisAnnotations" . | nindent 4 }}
spec:
  selector: {{- include "runvars.selector" (list . "redis") | nindent 4 }}
  ports:
    - {name: redis, port: {{ .Values.redis.port | int }}, targetPort: redis}
{{- end }}
