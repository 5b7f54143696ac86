{{- /* Refuses a pod to which the sidecar can't be added safely. */ -}}
{{- if .Values.injection.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  matchConstraints: {{- include "runvars.policyMatch" . | nindent 4 }}
  failurePolicy: Fail
  validations:
    - expression: >-
        [{{ include "runvars.after" . }}.orValue('')].all(name,
          name == '' || object.spec.?initContainers.orValue([]).exists(it, it.name == name))
      message: The annotation runvars/after must name one of the pod's init containers, or be empty.
    {{- if eq .Values.sidecar.transport "loopback" }}
    - expression: "!object.spec.?hostNetwork.orValue(false)"
      message: >-
        With hostNetwork, everything on the node could reach the runvars sidecar on loopback.
        Set sidecar.transport=socket in the release {{ .Release.Name }}.
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "runvars.policyMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "runvars.policyName" . }}
  validationActions: [Deny]
{{- end }}
