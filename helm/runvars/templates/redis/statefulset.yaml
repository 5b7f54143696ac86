{{- /* The bundled Redis. */ -}}
{{- if not .Values.externalRedis.secret }}
{{- $redis := .Values.redis }}
{{- $password := `"$(cat /etc/redis/password)"` }}
{{- $ping := printf `REDISCLI_AUTH=%s redis-cli -h "$POD_IP" -p %d ping` $password (int $redis.port) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "runvars.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "runvars.labels" (list . "redis") | nindent 4 }}
  annotations: {{- include "runvars.redisAnnotations" . | nindent 4 }}
spec:
  serviceName: {{ include "runvars.redisName" . }}
  replicas: 1
  {{- /* With the default, a pod that never became ready blocks the upgrade that would mend it. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "runvars.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      {{- /* No version among the labels, so that upgrading the chart does not restart Redis. */}}
      labels: {{- include "runvars.selector" (list . "redis") | nindent 8 }}
      {{- with $redis.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{ include "runvars.securityContext" (list . $redis.podSecurityContext) }}
      {{- include "runvars.present" (merge (pick .Values "imagePullSecrets")
        (pick $redis "nodeSelector" "tolerations" "affinity" "priorityClassName")) | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $redis.image }}
          command:
            - sh
            - -ec
            {{- /* While the log is rewritten, each page that changes is held twice. */}}
            - |
              password={{ $password }}
              exec redis-server --bind "$POD_IP" --port {{ int $redis.port }} \
                --requirepass "${password:?the password in the Secret is empty}" \
                --dir /data --save "" --appendonly yes --appendfsync {{ $redis.appendfsync }} \
                --maxmemory $((MEMORY_LIMIT * 40 / 100)) --maxmemory-policy noeviction
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
          ports:
            - {name: redis, containerPort: {{ int $redis.port }}}
          readinessProbe:
            exec:
              command: [sh, -c, {{ printf "%s | grep -q PONG" $ping | quote }}]
            periodSeconds: 5
            timeoutSeconds: 5
          {{- /* A restart mends a hang or a changed password, but not a long load or a full disk. */}}
          livenessProbe:
            exec:
              command: [sh, -c, {{ printf "%s | grep -Eq 'PONG|LOADING|MISCONF'" $ping | quote }}]
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $redis.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: password, mountPath: /etc/redis, readOnly: true}
      volumes:
        - name: password
          secret:
            secretName: {{ include "runvars.redisPasswordSecret" . | quote }}
            items: [{key: password, path: password}]
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $redis.persistence.size }}}
{{- end }}
