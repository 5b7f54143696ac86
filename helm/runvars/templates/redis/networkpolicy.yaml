{{- /* Lets only pods with a sidecar reach the bundled Redis. */ -}}
{{- if and (not .Values.externalRedis.secret) .Values.redis.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "runvars.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "redis") | nindent 4 }}
  annotations: {{- include "runvars.redisAnnotations" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "runvars.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "runvars.namespaces" . }}}
          podSelector:
            matchLabels: {{- include "runvars.podLabels" . | nindent 14 }}
      ports:
        - {protocol: TCP, port: {{ .Values.redis.port | int }}}
        {{- /* Linkerd, and Istio in ambient mode, deliver Redis's traffic through ports of their own. */}}
        - {protocol: TCP, port: 4143}
        - {protocol: TCP, port: 15008}
{{- end }}
