{{- /* The pod with which `helm test` makes real calls. */ -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "runvars.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "runvars.labels" (list . "test") | nindent 4 }}
    {{- include "runvars.podLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    {{- include "runvars.podAnnotations" . | nindent 4 }}
spec:
  restartPolicy: Never
  {{- include "runvars.podSpec" . | nindent 2 }}
  containers:
    - name: test
      {{- /* No value reaches this container, and a quota on limits.cpu refuses one without that limit. */}}
      {{- $limit := dict "resources" (dict "limits" (dict "cpu" "500m")) }}
      {{- merge $limit (include "runvars.program" (list . "files/helm_test.py") | fromYaml) | toYaml | nindent 6 }}
      env: {{- include "runvars.workerEnv" . | nindent 8 }}
      volumeMounts: {{- include "runvars.workerVolumeMounts" . | nindent 8 }}
  volumes: {{- include "runvars.volumes" . | nindent 4 }}
