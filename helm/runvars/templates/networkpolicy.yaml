{{- /* Who may reach the sidecar's admin port. */ -}}
{{- $policy := .Values.sidecar.networkPolicy }}
{{- if ($policy).enabled }}
{{- $port := int .Values.sidecar.adminPort }}
{{- range include "runvars.namespaces" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "runvars.policyName" $ }}
  namespace: {{ quote . }}
  labels: {{- include "runvars.labels" (list $ "admin") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "runvars.podLabels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with $policy.from }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - {protocol: TCP, port: {{ $port }}}
    {{- end }}
    {{- if $policy.openOtherPorts }}
    - ports:
        - {protocol: TCP, port: 1, endPort: {{ sub $port 1 }}}
        {{- if lt $port 65535 }}
        - {protocol: TCP, port: {{ add1 $port }}, endPort: 65535}
        {{- end }}
        - {protocol: UDP}
        - {protocol: SCTP}
    {{- end }}
{{- end }}
{{- end }}
