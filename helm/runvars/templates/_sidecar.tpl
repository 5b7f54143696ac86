{{/*
What a pod needs to have the sidecar. The worker, the test and the injection policy are all made of
these templates, and another chart may include them with `.Subcharts.runvars` as the argument.
*/}}

{{/* For the pod's labels. The NetworkPolicy, the PodMonitor and the injection policy select on it. */}}
{{- define "runvars.podLabels" -}}
runvars/sidecar: {{ .Release.Name | quote }}
{{- end }}

{{/* For the pod's initContainers, ahead of any that calls it. */}}
{{- define "runvars.sidecar" -}}
{{- $sidecar := .Values.sidecar -}}
- name: runvars
  image: {{ include "runvars.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  restartPolicy: Always
  args: [serve]
  env:
    {{- include "runvars.sidecarEnv" . | nindent 4 }}
  ports:
    - {name: runvars-admin, containerPort: {{ $sidecar.adminPort | int }}}
  {{- range $probe, $path := dict "startupProbe" "/readyz" "readinessProbe" "/readyz" "livenessProbe" "/livez" }}
  {{- with get $sidecar $probe }}
  {{ $probe }}:
    httpGet: {path: {{ $path }}, port: {{ $sidecar.adminPort | int }}}
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  terminationMessagePolicy: FallbackToLogsOnError
  {{- include "runvars.present" (pick $sidecar "resources" "securityContext") | nindent 2 }}
  volumeMounts:
    {{- if include "runvars.redisFiles" . | fromYaml }}
    - {name: runvars-redis, mountPath: /etc/runvars/redis, readOnly: true}
    {{- end }}
    {{- include "runvars.workerVolumeMounts" . | nindent 4 }}
{{- end }}

{{/* For the pod's volumes. It may be empty. */}}
{{- define "runvars.volumes" -}}
{{- with include "runvars.redisFiles" . | fromYaml }}
- name: runvars-redis
  secret:
    secretName: {{ $.Values.externalRedis.secret | default (include "runvars.redisPasswordSecret" $) | quote }}
    items:
      {{- range $path, $key := . }}
      - {key: {{ quote $key }}, path: {{ $path }}}
      {{- end }}
{{- end }}
{{- if eq .Values.sidecar.transport "socket" }}
- name: runvars-socket
  emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- end }}
{{- end }}

{{/* For the env of each container that calls the sidecar. */}}
{{- define "runvars.workerEnv" -}}
- {name: RUNVARS_ADDRESS, value: {{ include "runvars.address" . | quote }}}
{{- end }}

{{/* For the volumeMounts of each container that calls the sidecar. Empty on loopback. */}}
{{- define "runvars.workerVolumeMounts" -}}
{{- if eq .Values.sidecar.transport "socket" -}}
- {name: runvars-socket, mountPath: /run/runvars}
{{- end -}}
{{- end }}

{{/*
For the pod's supplementalGroups, as a JSON array: only the socket's group may use it. An fsGroup
would do too, but would also change who owns the files on the pod's other volumes.
*/}}
{{- define "runvars.supplementalGroups" -}}
{{- $group := (.Values.sidecar.securityContext).runAsGroup -}}
{{ if and $group (eq .Values.sidecar.transport "socket") }}[{{ int $group }}]{{ else }}[]{{ end }}
{{- end }}
