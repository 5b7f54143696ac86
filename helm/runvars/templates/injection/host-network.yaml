{{- if and .Values.injection.enabled (eq .Values.sidecar.transport "loopback") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  matchConstraints: {{- include "runvars.policyMatch" . | nindent 4 }}
  failurePolicy: Fail
  validations:
    - expression: "!object.spec.?hostNetwork.orValue(false)"
      message: >-
        With hostNetwork, everything on the node could reach the runvars sidecar on loopback.
        Set sidecar.transport=socket in the release {{ .Release.Name }}.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "runvars.policyName" . }}
  validationActions: [Deny]
{{- end }}
