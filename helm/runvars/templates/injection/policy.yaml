{{- /* Adds the sidecar to the pods that ask for it. */ -}}
{{- if .Values.injection.enabled }}
apiVersion: {{ include "runvars.policyVersion" . }}
kind: MutatingAdmissionPolicy
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  matchConstraints: {{- include "runvars.policyMatch" . | nindent 4 }}
  matchConditions:
    - name: has-no-sidecar
      expression: "!object.spec.?initContainers.orValue([]).exists(c, c.name == 'runvars')"
  variables:
    - name: sidecar
      expression: {{ include "runvars.cel" (include "runvars.sidecar" . | fromYamlArray | first) | quote }}
  failurePolicy: Fail
  reinvocationPolicy: Never
  mutations: {{- include "runvars.mutations" . | trim | nindent 4 }}
---
apiVersion: {{ include "runvars.policyVersion" . }}
kind: MutatingAdmissionPolicyBinding
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "runvars.policyName" . }}
{{- end }}
